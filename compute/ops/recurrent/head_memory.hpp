#pragma once

#include <cstdint>
#include <span>

namespace troupe::core {

// What one head of linear attention remembers: a matrix from keys to values. All of this runs on
// the calling thread.
struct HeadMemory {
  // Arithmetic operations for each element of the matrix, and each token.
  static constexpr double kCostPerElement = 7;

  float* state;
  int64_t key_size;
  int64_t value_size;

  // One logarithm for each row, or one for all.
  void decay(std::span<const float> logarithms) const;
  void store(const float* key, const float* value, float rate) const;
  // The delta rule: stores what the key does not recall of the value. `room` is for one value.
  void correct(const float* key, const float* value, float rate, float* room) const;
  void recall(const float* keys, int64_t count, float scale, float* values) const;
};

}  // namespace troupe::core
