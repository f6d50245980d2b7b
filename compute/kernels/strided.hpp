#pragma once

#include <cstdint>

#include "base/tensor.hpp"
#include "compute/kernels/walk.hpp"

// Copies between tensors of one type, which may be any. All are threaded, and check nothing.
namespace troupe::core {

// Where the elements of a block lie in a tensor. Strides may be zero or negative.
struct Strided {
  int64_t first;
  Shape strides;
};

// Array 0 of the walk is `from`, and array 1 is `to`.
void copy_strided(Walk walk, const Tensor& from, int64_t from_first, Tensor& to, int64_t to_first);
void copy_strided(const Shape& block, const Tensor& from, const Strided& source, Tensor& to,
                  const Strided& target);
// Fills all of `to`, whose shape is the block's.
void copy_strided(const Tensor& from, const Strided& source, Tensor& to);

// Axis k of the result is axis permutation[k] of `from`. `to` may have any shape of that size.
void transpose(const Tensor& from, const Shape& permutation, Tensor& to);
Tensor transposed(const Tensor& from, const Shape& permutation);

// Broadcasts. The result is `from` itself, reshaped, if nothing needs repeating.
void expand(const Tensor& from, Tensor& to);
Tensor expanded(const Tensor& from, const Shape& shape);

// Copies `count` indices along an axis, between tensors whose other axes agree.
void copy_along(int64_t axis, int64_t count, const Tensor& from, int64_t from_index, Tensor& to,
                int64_t to_index);

// What moving a byte costs, in the units of parallel_for().
inline constexpr double kCostOfByte = 0.125;

}  // namespace troupe::core
