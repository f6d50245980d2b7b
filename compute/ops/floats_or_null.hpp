#pragma once

#include "base/tensor.hpp"

namespace troupe::core {

// For an input that may be omitted.
inline const float* floats_or_null(const Tensor& tensor) {
  return tensor ? tensor.data<float>() : nullptr;
}

}  // namespace troupe::core
