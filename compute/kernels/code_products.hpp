#pragma once

#include <cstdint>

#include "compute/kernels/gemm.hpp"

namespace troupe::core {

// sums[rows, panels * kPanelWidth] = left x right, on the calling thread, for rows that
// round_rows() made for this right operand. A group's sum is an exact integer, and the groups are
// scaled and added in their order, so a row's sums do not depend on the other rows.
void sum_code_products(MatrixView<int32_t> left, int64_t rows, const PackedPanels& right,
                       int64_t panels, float* sums);

}  // namespace troupe::core
