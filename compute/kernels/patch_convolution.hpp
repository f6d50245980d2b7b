#pragma once

#include "compute/kernels/packed_convolution.hpp"

namespace troupe::core {

// patch_method() in pieces: calls body(pixels) for blocks of the output that suit the cache.
void for_each_patch_block(const PackedConvolution& convolution, FunctionRef<void(Interval)> body);
// Writes one block's pixels from `out` on, instead of into y.
void convolve_patch_block(const PackedConvolution& convolution, Interval pixels, float* out);

}  // namespace troupe::core
