#pragma once

#include <optional>
#include <string_view>

#include "troupe/value.hpp"

namespace troupe::server {

// Reads one element, or nested lists of them. The nesting gives the shape; if `shape` is given, the
// elements may also be one flat list. NaN and Infinity may be bare or in quotes.
Tensor read_json_tensor(std::string_view text, ElementType type,
                        const std::optional<Shape>& shape = {});

}  // namespace troupe::server
