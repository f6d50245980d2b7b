#pragma once

#include <cstdint>

#include "base/tensor.hpp"

namespace troupe::core {

// How many numbers become one. Integers wrap, and NaN spreads.
enum class Fold { kSum, kSumOfMagnitudes, kSumOfSquares, kProduct, kMax, kMin };

// A tensor seen as [outer, length, inner], around one of its axes.
struct AroundAxis {
  int64_t outer;
  int64_t length;
  int64_t inner;

  static AroundAxis of(const Shape& shape, int64_t axis) {
    return {shape.product(0, axis), shape[axis], shape.product(axis + 1, shape.rank())};
  }
};

// Folds the middle axis of `from`, which holds bool or a number that C++ has, into `to`. The result
// does not depend on the number of threads.
void fold_axis(Fold fold, const Tensor& from, const AroundAxis& around, Tensor& to);

// Folds every axis on which `kept` is 1, into as many elements as `kept` has.
void fold_axes(Fold fold, const Tensor& from, const Shape& kept, Tensor& to);

}  // namespace troupe::core
