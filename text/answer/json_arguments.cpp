#include "text/answer/json_arguments.hpp"

#include <utility>

namespace troupe::core::answer {
namespace {

// Whoever handles the object later may recurse.
constexpr int kDeepestArguments = 128;

}  // namespace

std::string JsonArguments::step(UnreadText& text) {
  if (is_in_string_) return step_in_string(text.take_character());

  // An object that the model forgot to close must not swallow the next call.
  static const Pattern kMarkup(R"((?=[<`]|\[TOOL_CALLS\]))");
  if (text.take(kMarkup)) {
    is_over_ = true;
    return "";
  }
  const std::string_view character = text.take_character();
  if (character == "\"") is_in_string_ = true;
  if (character == "{" || character == "[") is_over_ = ++depth_ > kDeepestArguments;
  if (character == "}" || character == "]") is_over_ = --depth_ == 0;
  return std::string(character);
}

std::string JsonArguments::step_in_string(std::string_view character) {
  if (std::exchange(follows_backslash_, false)) return std::string(character);
  follows_backslash_ = character == "\\";
  is_in_string_ = character != "\"";
  // Models often break a line inside a string, which JSON does not allow.
  return character < " " ? escaped(character) : std::string(character);
}

std::unique_ptr<ArgumentsReader> json_arguments(const Json& /*schema*/) {
  return std::make_unique<JsonArguments>();
}

}  // namespace troupe::core::answer
