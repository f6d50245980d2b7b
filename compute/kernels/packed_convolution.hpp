#pragma once

#include <cstdint>

#include "base/function_ref.hpp"
#include "base/tensor.hpp"
#include "compute/kernels/activation.hpp"
#include "compute/kernels/channel_scaling.hpp"
#include "compute/kernels/window.hpp"

// Float32 convolutions of channels-last images by filters that were laid out beforehand.
namespace troupe::core {

// y = activation(scaling(x * filters + bias) + residual). No size is zero, except those of the
// input image.
struct PackedConvolution {
  Window window;
  int64_t images;
  int64_t channels;
  int64_t filters;
  int64_t groups;
  const float* x;
  const float* packed;
  const float* bias;  // may be null
  ChannelScaling scaling;
  const float* residual;  // may be null, or y itself
  Activation activation;
  float* y;

  int64_t pixels() const { return images * window.output_size(); }
};

// One way to do it. Its layout of filters [M,C/groups,kernel...] is the same on every CPU.
class ConvolutionMethod {
 public:
  virtual ~ConvolutionMethod() = default;

  // Throws for filters that the method cannot take.
  virtual Shape packed_shape(const Shape& filters, int64_t groups) const = 0;
  virtual void pack(const Tensor& filters, int64_t groups, Tensor& packed) const = 0;
  virtual void run(const PackedConvolution& convolution) const = 0;
};

// Any convolution, as a product with a row for each window.
const ConvolutionMethod& patch_method();
// As many filters as channels, in groups of 1, 2, 4, 8 or 16.
const ConvolutionMethod& depthwise_method();
bool suits_depthwise_method(const Shape& filters, int64_t groups);
// 3x3 without stride, dilation or groups, in tiles of 2x2 or 4x4 outputs. The channels must be
// a multiple of the unit.
const ConvolutionMethod& winograd_method(int64_t side);
inline constexpr int64_t kWinogradChannelUnit = 16;

// Cuts [0, count) into even blocks of at most `most`. If there are enough for all threads, each
// block stays on one; otherwise `body` may share out its own work.
void for_each_block(int64_t count, int64_t most, double cost_each,
                    FunctionRef<void(Interval)> body);

}  // namespace troupe::core
