#pragma once

#include <cstdint>

#include "base/tensor.hpp"

// Reading and writing at positions that are data. A tensor is seen as a list of equal blocks of
// consecutive elements; positions are int64 tensors that number blocks, and are known to be valid.
namespace troupe::core {

// These make positions from int64 or int32 indices, and throw for an index that is out of range.
// Along one axis of that size:
Tensor axis_positions(const Tensor& indices, int64_t size);
// Of single elements, where each index replaces its own coordinate on `axis`:
Tensor element_positions(const Tensor& indices, const Shape& data, int64_t axis);
// Of the blocks named by the rows of `indices`, which shares `batch_axes` axes with the data:
Tensor tuple_positions(const Tensor& indices, const Shape& data, int64_t batch_axes);

// Fills `to` with the blocks of `from` at those positions, for each of `groups` equal parts of
// both. `from` may be unaligned.
void take_blocks(const Tensor& from, const Tensor& positions, int64_t groups, Tensor& to);

enum class Combine { kReplace, kAdd, kMultiply, kMax, kMin };

// Writes the blocks of `updates` into `to`, in order.
void put_blocks(const Tensor& updates, const Tensor& positions, Combine combine, Tensor& to);

}  // namespace troupe::core
