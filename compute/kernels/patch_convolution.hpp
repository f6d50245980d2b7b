#pragma once

#include "compute/kernels/packed_convolution.hpp"

namespace troupe::core {

// patch_method() in pieces.
void pack_patch_filters(const Tensor& filters, int64_t groups, float* packed);
// Only some pixels of y, counted through all images.
void convolve_patches(const PackedConvolution& convolution, Interval pixels);
// Calls body(block) for blocks of those pixels that suit the cache.
void for_each_patch_block(const PackedConvolution& convolution, Interval pixels,
                          FunctionRef<void(Interval)> body);
// Writes one block's pixels from `out` on, instead of into y.
void convolve_patch_block(const PackedConvolution& convolution, Interval pixels, float* out);

}  // namespace troupe::core
