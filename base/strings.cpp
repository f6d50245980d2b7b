#include "base/strings.hpp"

#include <algorithm>
#include <cstdint>

#include "base/parse_number.hpp"

namespace troupe::core {

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kSpace), text.size()));
  return text.substr(0, text.find_last_not_of(kSpace) + 1);
}

std::string_view without_byte_order_mark(std::string_view text) {
  constexpr std::string_view kMark = "\xEF\xBB\xBF";
  return text.substr(text.starts_with(kMark) ? kMark.size() : 0);
}

std::string ascii_lower_case(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower)
    if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
  return lower;
}

std::string percent_decoded(std::string_view text) {
  constexpr int kHexadecimal = 16;
  std::string decoded;
  while (!text.empty()) {
    const std::optional<uint8_t> escaped =
        text.size() >= 3 && text[0] == '%' ? parse_number<uint8_t>(text.substr(1, 2), kHexadecimal)
                                           : std::nullopt;
    decoded += static_cast<char>(escaped.value_or(text[0]));
    text.remove_prefix(escaped ? 3 : 1);
  }
  return decoded;
}

}  // namespace troupe::core
