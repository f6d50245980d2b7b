#include "text/tokenizer/tokenizer.hpp"

#include <strings.h>

#include "base/error.hpp"
#include "formats/checkpoint/gguf.hpp"
#include "text/text_folder.hpp"
#include "text/tokenizer/pipeline.hpp"
#include "text/tokenizer/readers/readers.hpp"
#include "text/tokenizer/stream_decoder.hpp"

namespace troupe::core {
namespace {

constexpr size_t kLongestText = size_t{1} << 28;

void check_text(std::string_view text) {
  if (text.size() > kLongestText)
    throw LimitError("the text has {} bytes, and a tokenizer takes {}", text.size(), kLongestText);
  if (const size_t valid = tokenization::size_of_valid_start(text); valid < text.size())
    throw InputError("the text is not UTF-8 at byte {}", valid);
}

Encoding framed(const tokenization::Frame& frame, std::span<const int64_t> first,
                std::span<const int64_t> second) {
  using Kind = tokenization::FramePart::Kind;
  Encoding encoding;
  for (const tokenization::FramePart& part : frame) {
    if (part.kind == Kind::kToken) {
      encoding.ids.push_back(part.id);
    } else {
      const std::span<const int64_t> text = part.kind == Kind::kFirstText ? first : second;
      encoding.ids.insert(encoding.ids.end(), text.begin(), text.end());
    }
    encoding.type_ids.resize(encoding.ids.size(), part.type_id);
  }
  return encoding;
}

std::vector<int64_t> encoded(const tokenization::Pipeline& pipeline,
                             const tokenization::Passage& passage, Framing framing) {
  const tokenization::TokenIds narrow = pipeline.encode(passage);
  std::vector<int64_t> ids(narrow.begin(), narrow.end());
  if (framing == Framing::kBare) return ids;
  return framed(pipeline.parts().frames.single, ids, {}).ids;
}

}  // namespace

Tokenizer Tokenizer::load(const std::filesystem::path& path) {
  if (Gguf::is_one(path)) return Tokenizer(tokenization::read_gguf_vocabulary(path));
  const bool is_the_file =
      strcasecmp(path.extension().c_str(), ".json") == 0 && path.stem().extension() != ".index";
  return Tokenizer(tokenization::read_tokenizer_files(
      is_the_file ? path : text_folder_of(path) / "tokenizer.json"));
}

Tokenizer::Tokenizer(tokenization::Parts parts)
    : pipeline_(std::make_shared<const tokenization::Pipeline>(std::move(parts))) {}

std::vector<int64_t> Tokenizer::encode(std::string_view text, Framing framing) const {
  check_text(text);
  return encoded(*pipeline_, {.text = text}, framing);
}

std::vector<int64_t> Tokenizer::encode(const MarkedText& text, Framing framing) const {
  tokenization::PassageBuffer buffer;
  for (const MarkedText::Piece& piece : text.pieces()) {
    if (tokenization::continues_character(piece.text[0]))
      throw InputError("the text is not UTF-8 at byte {}", buffer.text.size());
    buffer.append(piece.text, piece.trust);
  }
  check_text(buffer.text);
  return encoded(*pipeline_, {buffer.text, buffer.trust}, framing);
}

Encoding Tokenizer::frame(std::span<const int64_t> ids) const {
  return framed(pipeline_->parts().frames.single, ids, {});
}

Encoding Tokenizer::frame(std::span<const int64_t> first, std::span<const int64_t> second) const {
  return framed(pipeline_->parts().frames.pair, first, second);
}

std::string Tokenizer::decode(std::span<const int64_t> ids, SpecialTokens special) const {
  StreamDecoder decoder(*this, special);
  std::string text;
  for (const int64_t id : ids) text += decoder.push(id);
  text += decoder.finish();
  return text;
}

std::string Tokenizer::bytes_of(int64_t id) const {
  const auto token = pipeline_->decode(id, /*is_first=*/false);
  return token ? token->bytes : "";
}

int64_t Tokenizer::size() const {
  return pipeline_->size();
}

std::optional<int64_t> Tokenizer::id_of(std::string_view token) const {
  return pipeline_->id_of(token);
}

bool Tokenizer::is_special(int64_t id) const {
  return pipeline_->specials().contains(id);
}

bool Tokenizer::is_control(int64_t id) const {
  return pipeline_->controls().contains(id);
}

const NamedTokens& Tokenizer::named_tokens() const {
  return pipeline_->parts().named_tokens;
}

}  // namespace troupe::core
