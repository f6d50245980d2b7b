#pragma once

#include <string_view>
#include <vector>

#include "text/grammar/budget.hpp"
#include "text/grammar/character_set.hpp"

namespace troupe::core::masking {

struct Pattern {
  enum class Kind { kCharacter, kSequence, kChoice, kRepeat, kStart, kEnd, kAhead, kNotAhead };

  Kind kind;
  std::vector<Pattern> parts{};
  CharacterSet characters{};
  int32_t least = 0;
  int32_t most = 0;
};

// Reads a regular expression as ECMAScript writes them, or throws an InputError that names what is
// not supported. Validators disagree on what \w, \d, \s and the dot hold beyond ASCII, so the
// result matches only what they all would.
Pattern parse_pattern(std::string_view text, Budget& budget);

}  // namespace troupe::core::masking
