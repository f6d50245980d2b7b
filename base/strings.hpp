#pragma once

#include <string>
#include <string_view>

namespace troupe::core {

// Without spaces, tabs and line ends at either end.
std::string_view trimmed(std::string_view text);

// Without UTF-8's, which Windows' editors put in front.
std::string_view without_byte_order_mark(std::string_view text);

std::string ascii_lower_case(std::string_view text);

// As in a URL. A percent sign that starts no escape stays.
std::string percent_decoded(std::string_view text);

}  // namespace troupe::core
