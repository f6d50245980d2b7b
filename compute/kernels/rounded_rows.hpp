#pragma once

#include <cstdint>

#include "compute/kernels/gemm.hpp"

namespace troupe::core {

// sums[rows, panels * kPanelWidth] = left x right, on the calling thread, where `right` is of
// PanelFormat::kPairedNibbles. Each block of a row is first rounded to whole 127ths of its largest
// magnitude, so that the products are those of bytes.
void sum_rounded_rows(MatrixView<float> left, int64_t rows, const PackedPanels& right,
                      int64_t panels, float* sums);

}  // namespace troupe::core
