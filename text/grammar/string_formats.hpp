#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace troupe::core::masking {

// A regular expression for the usual way to write that `format`. All that it matches is valid.
std::optional<std::string> pattern_of_format(std::string_view format);

}  // namespace troupe::core::masking
