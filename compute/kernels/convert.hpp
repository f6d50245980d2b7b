#pragma once

#include "base/tensor.hpp"

namespace troupe::core {

// How a number becomes a float8_e8m0, which is a power of two.
enum class ScaleRounding { kUp, kDown, kNearest };

struct ConvertOptions {
  bool saturate = true;  // whether an 8-bit float takes its largest value for what is beyond that
  ScaleRounding rounding = ScaleRounding::kUp;
};

// Converts each element of `from` into `to`, which has as many, as Cast does. Threaded.
void convert(const Tensor& from, Tensor& to, const ConvertOptions& options = {});

// The tensor itself if it has that type already.
Tensor converted(const Tensor& tensor, ElementType type);

}  // namespace troupe::core
