#pragma once

#include <array>

#include "compute/kernels/file_blocks.hpp"

namespace troupe::core {

// Quantises one block of each column of a panel, given as [format.weights][kPanelWidth]. The format
// has no minima, and its levels rise. A weight that is not finite makes its block NaN, and one that
// is too large for a float16 scale is refused.
std::array<PlainBlock, kPanelWidth> fit_blocks(const BlockFormat& format, const float* weights);

}  // namespace troupe::core
