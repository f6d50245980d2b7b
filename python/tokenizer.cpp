#include "troupe/tokenizer.hpp"

#include "python/bindings.hpp"
#include "python/interrupts.hpp"
#include "troupe/chat_template.hpp"

namespace troupe::python {
namespace {

TokenIds encode_pieces(const Tokenizer& tokenizer,
                       const std::vector<std::pair<std::string, bool>>& pairs,
                       bool add_special_tokens) {
  std::vector<TextPiece> pieces;
  pieces.reserve(pairs.size());
  for (const auto& [text, is_trusted] : pairs) pieces.push_back({text, is_trusted});
  return without_gil([&] { return tokenizer.encode(pieces, {add_special_tokens}); });
}

py::list render_pieces(const ChatTemplate& chat, const std::string& request) {
  py::list pairs;
  for (const TextPiece& piece : without_gil([&] { return chat.render(request); }))
    pairs.append(py::make_tuple(py::bytes(piece.text), piece.is_trusted));
  return pairs;
}

}  // namespace

void bind_tokenizer(py::module_& module) {
  py::class_<Tokenizer>(module, "Tokenizer")
      .def(py::init([](const std::filesystem::path& model) {
        return without_gil([&] { return Tokenizer::load(model); });
      }))
      .def("encode", encode_pieces)
      .def("frame", [](const Tokenizer& tokenizer, const TokenIds& first, const TokenIds& second) {
        const Encoding encoding = tokenizer.frame(first, second);
        return std::pair(encoding.ids, encoding.type_ids);
      });
  py::class_<ChatTemplate>(module, "ChatTemplate")
      .def(py::init([](const std::filesystem::path& model, const Tokenizer& tokenizer) {
        return without_gil([&] { return ChatTemplate::load(model, tokenizer); });
      }))
      .def("render", render_pieces);
  py::class_<StreamDecoder>(module, "StreamDecoder")
      .def(py::init(
          [](const Tokenizer& tokenizer, bool skip_special_tokens, const TokenIds& context) {
            return StreamDecoder(tokenizer, {skip_special_tokens}, context);
          }))
      .def("push", &StreamDecoder::push)
      .def("finish", &StreamDecoder::finish);
}

}  // namespace troupe::python
