#pragma once

#include <vector>

#include "base/tensor.hpp"

namespace troupe::core {

// Resize's attributes, in the order in which ONNX lists their values.
struct Resampling {
  enum class Mode { kNearest, kLinear, kCubic };
  enum class Transform {
    kHalfPixel,
    kHalfPixelSymmetric,
    kPytorchHalfPixel,
    kAlignCorners,
    kAsymmetric,
    kCropAndResize,
    kHalfPixelForNearest,
  };
  // The last is that of opset 10: down where an axis grows, and up where it shrinks.
  enum class Rounding { kPreferFloor, kPreferCeil, kFloor, kCeil, kByDirection };

  Mode mode = Mode::kNearest;
  Transform transform = Transform::kAsymmetric;
  Rounding rounding = Rounding::kByDirection;
  bool antialias = false;
  bool exclude_outside = false;
  double cubic_coefficient = 0;
  double extrapolation = 0;
};

struct ResizedAxis {
  int64_t axis;
  int64_t input;
  int64_t output;
  double length;  // the output before it was rounded
  float scale;
  // What is kept by kCropAndResize, as shares of the axis.
  float crop_begin = 0;
  float crop_end = 1;
};

// One axis at a time. Neither tensor is empty.
void resample(const Resampling& how, std::vector<ResizedAxis> axes, const Tensor& x, Tensor& y);

}  // namespace troupe::core
