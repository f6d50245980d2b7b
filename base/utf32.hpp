#pragma once

#include <string>
#include <string_view>

namespace troupe::core {

// In both directions, whatever is no character becomes U+FFFD.
std::string to_utf8(std::u32string_view characters);
std::u32string to_utf32(std::string_view utf8);

}  // namespace troupe::core
