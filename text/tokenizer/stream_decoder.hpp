#pragma once

#include <span>
#include <string>

#include "text/tokenizer/tokenizer.hpp"

namespace troupe::core {

// Turns ids into text as they come. Each piece is whole characters, and without a context the
// pieces add up to what Tokenizer::decode() gives.
class StreamDecoder {
 public:
  // The ids continue the text of `context`, which decides whether a first space is shown.
  StreamDecoder(const Tokenizer& tokenizer, SpecialTokens special,
                std::span<const int64_t> context = {});

  // The text that is certain with this id, which may be none.
  std::string push(int64_t id);
  // What was held back. An unfinished character is U+FFFD.
  std::string finish();

 private:
  std::string without_leading_spaces(std::string text);

  std::shared_ptr<const tokenization::Pipeline> pipeline_;
  SpecialTokens special_;
  bool is_first_ = true;
  int64_t spaces_to_drop_ = 0;
  std::string unfinished_;  // the first bytes of a character
  // A run of tokens such as <0x0A>. One bad byte spoils all of it, so it waits for its end.
  std::string fallback_bytes_;
};

}  // namespace troupe::core
