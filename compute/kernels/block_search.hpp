#pragma once

#include <array>
#include <cstdint>

#include "graph/block_format.hpp"

// Chooses scales and codes for one group of each column of a panel, in a format without minima.
// The weights are [format.group][kPanelWidth].
namespace troupe::core {

using ColumnScales = std::array<float, kPanelWidth>;
using ColumnQuads = std::array<uint32_t, kPanelWidth>;

// Those with the least squared error, of the scales that put the largest weight near either end of
// the levels. Bytes are fine enough to put it at 127. NaN for a group that is not finite.
ColumnScales search_scales(const BlockFormat& format, const float* weights);

// Writes the nearest codes, as format.group / 4 quads.
void find_codes(const BlockFormat& format, const float* weights, const ColumnScales& scales,
                ColumnQuads* quads);

}  // namespace troupe::core
