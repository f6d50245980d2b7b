#pragma once

#include <cstdint>

#include "compute/kernels/fold.hpp"

namespace troupe::core {

// The part of a fold that one thread does at a time: `count` results, each from `length` elements.
// Element k of result i is at i * result_stride + k * element_stride; one of the two is 1.
struct FoldedBlock {
  int64_t count;
  int64_t length;
  int64_t result_stride;
  int64_t element_stride;
};

using FoldLoop = void (*)(const void* from, const FoldedBlock& block, void* to);

FoldLoop float_fold_loop(Fold fold);

}  // namespace troupe::core
