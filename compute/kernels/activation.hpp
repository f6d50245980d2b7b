#pragma once

#include <cstdint>
#include <span>

namespace troupe::core {

// What may be applied to the result of a product or convolution while that is still in cache.
// The numbers appear in the attributes of fused operators.
enum class Activation {
  kNone = 0,
  kRelu = 1,
  kGelu = 2,      // by erf
  kGeluTanh = 3,  // the approximation by tanh
  kSilu = 4,      // x * sigmoid(x)
  kSigmoid = 5,
  kTanh = 6,
  kRelu6 = 7,  // clipped to [0, 6]
  kHardSwish = 8,
  kHardSwishByDivision = 9,  // x * relu6(x + 3) / 6, which rounds differently
};

// Throws for a number that is none of those.
Activation checked_activation(int64_t number);

// On the calling thread. `to` has room for as many values, and may be where they are.
void activate(Activation kind, std::span<const float> from, float* to);

inline void activate(Activation kind, std::span<float> values) {
  activate(kind, values, values.data());
}

}  // namespace troupe::core
