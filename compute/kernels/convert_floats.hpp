#pragma once

#include "compute/kernels/broadcast.hpp"

namespace troupe::core {

// The vectorised loop for the commonest conversions from and to float32; null for any other pair.
// The step of its operand must be 1.
RowLoop float_conversion_row(ElementType from, ElementType to);

}  // namespace troupe::core
