#pragma once

#include "compute/kernels/packed_convolution.hpp"

namespace troupe::core {

// How much of the image between the two convolutions a thread holds at once.
inline constexpr int64_t kExpandedBandBytes = 320 << 10;

// A pointwise convolution by patch_method(), and then one by depthwise_method() over two axes. The
// wide image between them exists only a band of rows at a time, which stays in the cache.
// `expansion.y` and `depthwise.x` are not used, and neither has a residual.
void convolve_expanded(const PackedConvolution& expansion, const PackedConvolution& depthwise);

}  // namespace troupe::core
