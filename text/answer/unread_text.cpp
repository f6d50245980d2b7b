#include "text/answer/unread_text.hpp"

#include <utility>

#include "text/tokenizer/characters.hpp"

namespace troupe::core::answer {
namespace {

// No pattern looks further, which keeps the cost linear in the answer's length.
constexpr size_t kLongestMatch = 512;

}  // namespace

void UnreadText::append(std::string_view text) {
  text_.erase(0, std::exchange(taken_, 0));
  text_ += text;
  is_waiting_ = false;
}

void UnreadText::close() {
  is_closed_ = true;
  is_waiting_ = false;
}

std::optional<Pattern::Match> UnreadText::take(const Pattern& pattern) {
  if (!is_ready()) return std::nullopt;
  const bool is_far_from_end = rest().size() >= kLongestMatch;
  const Pattern::Match match =
      pattern.match(rest().substr(0, kLongestMatch), is_far_from_end || !is_closed_);
  is_waiting_ = match.verdict == Pattern::Verdict::kUndecided && !is_far_from_end;
  if (match.verdict != Pattern::Verdict::kYes) return std::nullopt;
  taken_ += match.text.size();
  return match;
}

std::string_view UnreadText::take_character() {
  if (!is_ready()) return "";
  const std::string_view character = tokenization::first_character(rest());
  taken_ += character.size();
  return character;
}

}  // namespace troupe::core::answer
