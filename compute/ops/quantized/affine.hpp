#pragma once

#include <cstdint>

#include "base/tensor.hpp"

namespace troupe::core {

// The scales and zero points of a tensor: one for all of it, one for each index of an axis, or one
// for each block along an axis.
struct Quantization {
  Tensor scale;
  Tensor zero;  // as many as scales; null for zeros
  int64_t axis = 0;
  int64_t block_size = 0;  // 0 unless blocked

  struct Rounding {
    ElementType precision = kFloat32;  // of the division
    bool saturate = true;              // for float8; integers always do
  };

  // Into the type that `y` has.
  void quantize(const Tensor& x, Tensor& y, Rounding rounding) const;
  void dequantize(const Tensor& x, Tensor& y) const;
};

// A quantised tensor as float32. The zero point is null, or broadcasts to it.
Tensor minus_zero_point(const Tensor& x, const Tensor& zero);

// Turns the sums of a product of quantised numbers into `y`, and may overwrite them. The operands'
// scales broadcast to their shape.
void requantize(const Tensor& sums, const Tensor& left_scale, const Tensor& right_scale,
                const Quantization& target, Tensor& y);

}  // namespace troupe::core
