#pragma once

#include <algorithm>
#include <string>

#include "troupe/troupe.hpp"

namespace troupe::cli {

// The text of a generation's tokens as they come, without special tokens or the one that ends it.
class SpokenText {
 public:
  // The tokens continue the text of `context`.
  SpokenText(const Tokenizer& tokenizer, TokenIds stop_ids, const TokenIds& context = {})
      : decoder_(tokenizer, {}, context), stop_ids_(std::move(stop_ids)) {}

  std::string push(int64_t id) {
    return std::ranges::count(stop_ids_, id) > 0 ? "" : decoder_.push(id);
  }
  std::string finish() { return decoder_.finish(); }

 private:
  StreamDecoder decoder_;
  TokenIds stop_ids_;
};

// At once. A model's text cannot steer a terminal: there, its control characters are replaced.
void write_output(std::string_view text);

}  // namespace troupe::cli
