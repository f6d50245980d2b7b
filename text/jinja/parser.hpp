#pragma once

#include <string_view>

#include "text/jinja/syntax.hpp"

namespace troupe::core::jinja {

// Errors give the line. A tag that is not implemented is one, and so none can read a file.
Body parse(std::string_view source);

}  // namespace troupe::core::jinja
