#pragma once

#include "compute/kernels/broadcast.hpp"

namespace troupe::core {

// The vectorised loop from float32 to float16, bfloat16 or int32, or from the first two back; null
// for any other pair. The step of its operand must be 1.
RowLoop float_conversion_row(ElementType from, ElementType to);

}  // namespace troupe::core
