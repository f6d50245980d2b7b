#pragma once

#include "compute/kernels/gemm.hpp"

namespace troupe::core {

int64_t second_level_cache_floats();

// In float32, in blocks for that cache, on this thread.
void multiply_blocked(const Product& product);

}  // namespace troupe::core
