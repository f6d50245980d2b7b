#pragma once

#include "base/tensor.hpp"

namespace troupe::core {

// Converts each element of `from` into `to`, which has as many, as Cast does by default.
void convert(const Tensor& from, Tensor& to);

// The tensor itself if it has that type already.
Tensor converted(const Tensor& tensor, ElementType type);

}  // namespace troupe::core
