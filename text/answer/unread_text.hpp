#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "text/answer/pattern.hpp"

namespace troupe::core::answer {

// The part of an answer that has come and has not been read. Once a pattern needs more text to be
// decided, nothing can be taken until more comes. So a reader just tries one thing after another,
// and gets the same however the text was divided.
class UnreadText {
 public:
  // Whole characters. This ends the life of every view that was given out.
  void append(std::string_view text);
  // No more will come, which decides every pattern.
  void close();

  bool is_ready() const { return !is_waiting_ && !rest().empty(); }
  std::string_view rest() const { return std::string_view(text_).substr(taken_); }

  std::optional<Pattern::Match> take(const Pattern& pattern);
  // Empty unless is_ready().
  std::string_view take_character();

 private:
  std::string text_;
  size_t taken_ = 0;
  bool is_waiting_ = false;
  bool is_closed_ = false;
};

inline bool is_white_space(std::string_view character) {
  return character == " " || character == "\n" || character == "\t" || character == "\r";
}

}  // namespace troupe::core::answer
