#pragma once

#include <cstdint>
#include <span>

namespace troupe::core {

// What one head of linear attention remembers: a matrix from keys to values.
struct HeadMemory {
  // Arithmetic operations for each element of the matrix, and each token.
  static constexpr double kCostPerElement = 7;

  struct Token {
    std::span<const float> decay;  // a logarithm for each row, or one for all, or none
    const float* key;
    const float* value;
    // With a rate, the delta rule stores only what the key does not yet recall of the value.
    const float* rate;
    const float* queries;
    int64_t query_count;
    float scale;
    float* results;  // a value for each query
  };

  // Decays, stores the token's value, and recalls by its queries. On the calling thread.
  void advance(const Token& token) const;

  float* state;
  int64_t key_size;
  int64_t value_size;
};

}  // namespace troupe::core
