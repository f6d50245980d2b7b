#pragma once

#include <string>
#include <string_view>

namespace troupe::core {

// An error or a warning as a terminal shows it and does not obey it. Its own further lines, which
// are indented, stay lines. Any other line break came from a name, and is escaped.
std::string printable_message(std::string_view message);

}  // namespace troupe::core
