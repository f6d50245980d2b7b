#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace troupe::core::tokenization {

// How tokens become text: each is rewritten, its bytes are read, and those are joined.
struct Decoding {
  using Rewrite = std::function<std::string(std::string_view token, bool is_first)>;
  enum class Bytes { kNone, kLetters, kFallback };  // see byte_spelling.hpp

  std::vector<Rewrite> rewrites;
  Bytes bytes = Bytes::kNone;
  int64_t dropped_spaces = 0;       // at most so many, where the text starts
  bool keeps_added_tokens = false;  // as they are written, whatever the above says
};

Decoding::Rewrite replace_in_tokens(std::string from, std::string to);
// The spaces that the first token spells were added by encoding, if `was_prefixed`.
Decoding::Rewrite restore_spaces(std::string replacement, bool was_prefixed);
Decoding::Rewrite join_with_spaces();
// `cleans_up` leaves no space before punctuation and English contractions.
Decoding::Rewrite join_word_pieces(std::string prefix, bool cleans_up);

}  // namespace troupe::core::tokenization
