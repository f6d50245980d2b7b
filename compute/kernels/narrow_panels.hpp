#pragma once

#include <cstdint>

#include "compute/kernels/gemm.hpp"

// Reading panels that are narrower than float32, on the calling thread.
namespace troupe::core {

// Writes a part of the matrix as pack_panels() would. `step` and `depth` are whole lines of codes,
// and `column` is a whole number of vectors.
void widen_panels(const PackedPanels& from, int64_t step, int64_t depth, int64_t column,
                  int64_t columns, float* to);

// sums[rows, panels * kPanelWidth] = left x right, with the weights widened in registers, once for
// each row. They may be float32 too, but not PanelFormat::kPairedNibbles.
void sum_streamed_rows(MatrixView<float> left, int64_t rows, const PackedPanels& right,
                       int64_t panels, float* sums);

}  // namespace troupe::core
