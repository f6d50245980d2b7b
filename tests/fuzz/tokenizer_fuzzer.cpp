// The input is a tokenizer.json and then, each after a zero byte, a text and a
// tokenizer_config.json.

#include <algorithm>
#include <cstdlib>

#include "tests/fuzz/fuzzing.hpp"
#include "tests/support/files.hpp"
#include "text/tokenizer/characters.hpp"
#include "text/tokenizer/stream_decoder.hpp"

namespace troupe::core {
namespace {

std::string_view take_field(std::string_view& input) {
  const std::string_view field = input.substr(0, input.find('\0'));
  input.remove_prefix(std::min(field.size() + 1, input.size()));
  return field;
}

void expect_whole_characters(const std::string& piece) {
  if (tokenization::size_of_valid_start(piece) != piece.size()) std::abort();
}

void stream(const Tokenizer& tokenizer, std::span<const int64_t> ids) {
  StreamDecoder decoder(tokenizer, SpecialTokens::kShown);
  for (const int64_t id : ids) expect_whole_characters(decoder.push(id));
  expect_whole_characters(decoder.finish());
}

void try_tokenizer(std::string_view input) {
  static const ScratchFolder folder;
  folder.write("tokenizer.json", take_field(input));
  const std::string text = tokenization::repaired(take_field(input));
  folder.write("tokenizer_config.json", input.empty() ? "{}" : input);
  const Tokenizer tokenizer = Tokenizer::load(folder.path());

  stream(tokenizer, std::vector<int64_t>(text.begin(), text.end()));
  const std::string sample = "ab <s>aa e\u0301語\n\n<|end|> [SEP]<think>. ";
  stream(tokenizer, tokenizer.encode(sample + text, Framing::kFramed));
  MarkedText marked(sample, Trust::kTrusted);
  marked.append(text + sample, Trust::kPlain);
  stream(tokenizer, tokenizer.encode(marked, Framing::kBare));
}

}  // namespace
}  // namespace troupe::core

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace troupe::core;
  return fuzz(data, size,
              [](const std::shared_ptr<Buffer>& bytes) { try_tokenizer(bytes->text()); });
}
