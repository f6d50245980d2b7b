#pragma once

#include <string_view>

#include "formats/mindir/model.hpp"

namespace troupe::core::mindir {

// Not one of MindSpore's. It takes x, a mask of x's rank that has ones for the axes that it lacked,
// and the values, padded likewise.
inline constexpr std::string_view kMaskedAssignment = "MaskedAssignment";

// `x[mask] = values` is exported as a choice between x and the values broadcast to x's shape, which
// is right only for one value. Where there is one for each true element, as in `x[x < 0] *= 2`,
// this puts the assignment back.
void restore_masked_assignments(Model& model);

}  // namespace troupe::core::mindir
