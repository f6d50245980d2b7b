#pragma once

#include <cstdint>

#include "compute/kernels/gemm.hpp"

namespace troupe::core {

// A few queries and a long cache, which is read once, from memory. Rows are dense.
struct KeyScores {
  int64_t query_count;
  int64_t key_count;
  int64_t size;  // a multiple of kPanelWidth
  MatrixView<float> queries;
  MatrixView<float> keys;
  MatrixView<float> values;  // fetched meanwhile, as far as `size`
  float* out;                // [query, key]
  int64_t out_stride;
};

// Each query's dot product with each key, on the calling thread, without transposing the keys.
void score_keys(const KeyScores& job);

}  // namespace troupe::core
