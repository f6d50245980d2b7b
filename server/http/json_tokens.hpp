#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>

namespace troupe::server {

// Cuts JSON into punctuation, strings with their quotes, and words, and checks nothing. A tensor is
// read from these, since a parsed document takes 16 bytes for each number and cannot hold NaN.
class JsonTokens {
 public:
  explicit JsonTokens(std::string_view text) : rest_(text) { advance(0); }

  static bool is_punctuation(char letter) {
    return opens(letter) || closes(letter) || letter == ',' || letter == ':';
  }
  static bool opens(char letter) { return letter == '[' || letter == '{'; }
  static bool closes(char letter) { return letter == ']' || letter == '}'; }

  bool has_ended() const { return rest_.empty(); }

  // Empty at the end.
  std::string_view next() {
    const std::string_view token = rest_.substr(0, next_length());
    advance(token.size());
    return token;
  }

  // Passes this punctuation if it comes next.
  bool take(char punctuation) {
    if (!rest_.starts_with(punctuation)) return false;
    advance(1);
    return true;
  }

  // The text of the next value, with all that is nested in it.
  std::string_view next_value() {
    const std::string_view start = rest_;
    for (int64_t depth = 0; !has_ended();) {
      const char first = next().front();
      if (opens(first)) ++depth;
      if (closes(first)) --depth;
      if (depth <= 0) break;
    }
    return start.substr(0, start.size() - rest_.size());
  }

 private:
  static bool is_space(char letter) {
    return letter == ' ' || letter == '\n' || letter == '\r' || letter == '\t';
  }

  size_t next_length() const {
    if (has_ended() || is_punctuation(rest_.front())) return 1;
    if (rest_.front() != '"') {
      const auto ends_word = [](char letter) { return is_space(letter) || is_punctuation(letter); };
      return std::ranges::find_if(rest_, ends_word) - rest_.begin();
    }
    size_t end = 1;
    while (end < rest_.size() && rest_[end] != '"') end += rest_[end] == '\\' ? 2 : 1;
    return end + 1;
  }

  void advance(size_t count) {
    while (count < rest_.size() && is_space(rest_[count])) ++count;
    rest_.remove_prefix(count);
  }

  std::string_view rest_;
};

}  // namespace troupe::server
