#pragma once

#include <cstdint>
#include <span>

#include "base/element_type.hpp"

// Between float32 and the integers of at most 16 bits, on the calling thread.
namespace troupe::core {

// real = (quantized - zero) * scale
struct AffineMap {
  const float* scale;
  const float* zero;
  int64_t step;  // 1, or 0 where one scale and one zero serve all elements
};

// Rounds ties to even, and saturates. NaN becomes the lowest value.
void quantize_run(std::span<const float> from, const AffineMap& map, ElementType type, void* to);
// `type` may also be float32.
void dequantize_run(const void* from, ElementType type, const AffineMap& map, std::span<float> to);

struct FloatRange {
  float lowest = 0;
  float highest = 0;
};

// The least range that holds zero and every value but NaN.
FloatRange range_around_zero(std::span<const float> values);

}  // namespace troupe::core
