#pragma once

#include <initializer_list>
#include <string_view>

#include "compute/op.hpp"

namespace troupe::core {

// Throws if any input from `first` on is given. `names` are theirs, in order.
inline void refuse_inputs(InputFacts in, size_t first,
                          std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names)
    if (in.has(first++)) throw ModelError("the input {} is not supported", name);
}

// Throws if any of these integer attributes is above 0.
inline void refuse_attributes(const Operation& operation,
                              std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names)
    if (operation.integer(name, 0) > 0) throw ModelError("the attribute {} is not supported", name);
}

}  // namespace troupe::core
