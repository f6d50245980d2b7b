#pragma once

#include "compute/kernels/gemm.hpp"

namespace troupe::core {

// sums[rows, panels * kPanelWidth] = left x right, on the calling thread, for a few dense rows.
// The weights are read once and widened in registers. They may be float32 too, but not of a layout
// that rounds the left operand.
void sum_streamed_rows(MatrixView<float> left, int64_t rows, const PackedPanels& right,
                       int64_t panels, float* sums);

}  // namespace troupe::core
