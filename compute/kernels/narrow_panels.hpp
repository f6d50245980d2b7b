#pragma once

#include <cstdint>

#include "compute/kernels/gemm.hpp"

// Reading panels that are narrower than float32, on the calling thread.
namespace troupe::core {

// Writes a part of the matrix as pack_panels() would. `step` and `depth` are whole lines of codes,
// and `column` is a whole number of vectors. It has no BlockFormat.
void widen_panels(const PackedPanels& from, int64_t step, int64_t depth, int64_t column,
                  int64_t columns, float* to);

}  // namespace troupe::core
