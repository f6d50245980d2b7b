#pragma once

#include <charconv>
#include <optional>
#include <string_view>

namespace troupe::core {

// Nothing unless all of the text is one number that T can hold, without spaces or a plus sign.
// Integers may be given a base.
template <class T>
std::optional<T> parse_number(std::string_view text, auto... base) {
  T number{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number, base...);
  return error == std::errc() && end == text.end() ? std::optional(number) : std::nullopt;
}

}  // namespace troupe::core
