#include "text/tokenizer/stream_decoder.hpp"

#include <utility>

#include "text/tokenizer/pipeline.hpp"

namespace troupe::core {
namespace {

std::string text_of_fallback(std::string bytes) {
  if (tokenization::size_of_valid_start(bytes) == bytes.size()) return bytes;
  std::string text;
  for (size_t count = 0; count < bytes.size(); ++count) text += tokenization::kReplacementCharacter;
  return text;
}

}  // namespace

StreamDecoder::StreamDecoder(const Tokenizer& tokenizer, SpecialTokens special,
                             std::span<const int64_t> context)
    : pipeline_(tokenizer.pipeline_),
      special_(special),
      spaces_to_drop_(pipeline_->parts().decoding.dropped_spaces) {
  for (const int64_t id : context) {
    push(id);
    finish();
    if (!is_first_ && spaces_to_drop_ == 0) break;
  }
}

std::string StreamDecoder::push(int64_t id) {
  if (special_ == SpecialTokens::kSkipped && pipeline_->specials().contains(id)) return "";
  const auto token = pipeline_->decode(id, is_first_);
  if (!token) return "";
  is_first_ = false;
  if (token->is_fallback) {
    fallback_bytes_ += token->bytes;
    return "";
  }
  const std::string bytes =
      unfinished_ + text_of_fallback(std::exchange(fallback_bytes_, "")) + token->bytes;
  const size_t ready = bytes.size() - tokenization::size_of_unfinished_end(bytes);
  unfinished_ = bytes.substr(ready);
  return without_leading_spaces(tokenization::repaired(std::string_view(bytes).substr(0, ready)));
}

std::string StreamDecoder::finish() {
  return without_leading_spaces(tokenization::repaired(std::exchange(unfinished_, "")) +
                                text_of_fallback(std::exchange(fallback_bytes_, "")));
}

std::string StreamDecoder::without_leading_spaces(std::string text) {
  size_t dropped = 0;
  for (; spaces_to_drop_ > 0 && text[dropped] == ' '; ++dropped) --spaces_to_drop_;
  if (dropped < text.size()) spaces_to_drop_ = 0;
  text.erase(0, dropped);
  return text;
}

}  // namespace troupe::core
