#pragma once

#include <string>
#include <string_view>

namespace troupe::core {

// A name from a model as one line of valid UTF-8 that a terminal shows and does not obey. Each
// byte of a control character, or that is not UTF-8, becomes an escape such as \x1b.
std::string printable(std::string_view name);

// An error or a warning as a terminal shows it and does not obey it. Its own further lines, which
// are indented, stay lines. Any other line break came from a name, and is escaped.
std::string printable_message(std::string_view message);

}  // namespace troupe::core
