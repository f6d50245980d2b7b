#pragma once

#include <string>
#include <string_view>

namespace troupe::core::jinja {

// What stands between a string's quotes, with Python's backslash escapes replaced.
std::string unescaped(std::string_view literal);

}  // namespace troupe::core::jinja
