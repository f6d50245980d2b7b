#pragma once

#include "base/tensor.hpp"
#include "graph/block_format.hpp"

// Seeded quantised weights, all of them finite.
namespace troupe::core {

Tensor random_bytes(const Shape& shape);
Tensor random_float8s(const Shape& shape);
Tensor random_exponents(const Shape& shape);
// As a file has them, with a row of bytes for each of `rows`.
Tensor random_blocks(const BlockFormat& format, int64_t rows, int64_t depth);

}  // namespace troupe::core
