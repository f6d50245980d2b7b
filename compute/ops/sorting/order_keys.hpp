#pragma once

#include <cstdint>
#include <span>

#include "base/tensor.hpp"

namespace troupe::core {

// Integers that compare as the numbers at first, first + stride, ... do, so that one sort serves
// every type. The two zeros are equal, and NaN is above everything.
void fill_order_keys(const Tensor& numbers, int64_t first, int64_t stride,
                     std::span<uint64_t> keys);

}  // namespace troupe::core
