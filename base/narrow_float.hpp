#pragma once

#include <cstdint>

#include "base/element_type.hpp"

namespace troupe::core {

// The value of the bits of one element of a narrow float type.
float decode_narrow(ElementType type, uint32_t bits);

// Rounds to the nearest, ties to even. A value beyond the type's range becomes its largest one if
// `saturate`, and else infinity or, where the type has none, NaN.
uint32_t encode_narrow(ElementType type, double value, bool saturate);

}  // namespace troupe::core
