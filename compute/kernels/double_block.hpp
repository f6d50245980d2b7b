#pragma once

#include <cstdint>

#include "compute/kernels/gemm.hpp"

namespace troupe::core {

// out[rows, columns] += left[rows, depth] x block[depth, kPanelWidth], on the calling thread.
// `columns` is at most kPanelWidth.
void add_double_block(int64_t rows, int64_t depth, int64_t columns, MatrixView<double> left,
                      const double* block, double* out, int64_t out_stride);

}  // namespace troupe::core
