#pragma once

#include <cstddef>
#include <cstdint>

#include "compute/kernels/gemm.hpp"
#include "graph/fact.hpp"

// A constant matrix as products read it: in panels of columns.
namespace troupe::core {

// The most layers in a troupe.LinearGroup.
inline constexpr size_t kMostGroupedLayers = 4;

void expect_packable(const Fact& fact);
int64_t checked_columns(int64_t columns);

// Checks a packed matrix, and gives its depth.
Dim depth_of_packed(const Fact& packed, int64_t columns);

// Dense rows times a packed matrix that a shape rule has accepted.
Product packed_product(const float* x, int64_t rows, int64_t depth, const Tensor& packed,
                       int64_t columns, float* out);

}  // namespace troupe::core
