#pragma once

#include "base/tensor.hpp"
#include "compute/kernels/window.hpp"

namespace troupe::core {

enum class Pooling { kMax, kSum, kMean, kMeanWithPadding };

// Pools x, seen as [images, spatial..., depth], into y. A planar tensor has an image for each
// channel and a depth of 1. Both are float32 or float64, or bytes for a maximum. y is not
// empty.
void pool(Pooling pooling, const Window& window, int64_t depth, const Tensor& x, Tensor& y);

// Planar only. Also gives the index in x of the first maximum of each window, or -1.
void pool_max_with_indices(const Window& window, const Tensor& x, Tensor& y, Tensor& indices);

}  // namespace troupe::core
