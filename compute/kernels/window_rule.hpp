#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "compute/kernels/window.hpp"
#include "graph/fact.hpp"
#include "graph/operation.hpp"

namespace troupe::core {

// Where an image keeps its channels: [N,C,spatial...] as in ONNX, or [N,spatial...,C].
enum class ImageLayout { kPlanar, kChannelsLast };

// An image's shape, taken apart.
struct ImageDims {
  Dim batch;
  Dim channels;
  Dims spatial;

  // Throws unless the shape, which has a rank, has at least one spatial axis.
  static ImageDims of(const SymbolicShape& shape, ImageLayout layout = ImageLayout::kPlanar);
  SymbolicShape shape(ImageLayout layout = ImageLayout::kPlanar) const;
};

std::span<const int64_t> spatial_sizes(const Shape& image,
                                       ImageLayout layout = ImageLayout::kPlanar);

// The attributes that convolutions and pools share: kernel_shape, strides, dilations, pads,
// auto_pad and ceil_mode. They give sizes to a shape rule and a Window to a kernel.
class WindowRule {
 public:
  // No attribute may be larger, so that positions cannot overflow.
  static constexpr int64_t kLargestAttribute = int64_t{1} << 30;

  explicit WindowRule(const Operation& operation);

  // Empty if the attribute is missing.
  const std::vector<int64_t>& kernel_shape() const { return kernel_shape_; }
  // The kernel of filters [M,C,kernel...] for `rank` spatial axes, checked against kernel_shape.
  Dims kernel_of(const SymbolicShape& filters, size_t rank) const;

  // The sizes of the output's spatial axes. This checks all that place() relies on.
  Dims output_sizes(const Dims& input, const Dims& kernel) const;
  Window place(std::span<const int64_t> input, std::span<const int64_t> kernel) const;

  // The other way round, as in ConvTranspose: the sizes of the image from which the window would
  // make `output`, and the window between the two.
  Dims input_sizes(const Dims& output, const Dims& kernel) const;
  Window place_transposed(std::span<const int64_t> input, std::span<const int64_t> output,
                          std::span<const int64_t> kernel) const;

 private:
  enum class AutoPad { kNotSet, kValid, kSameUpper, kSameLower };

  bool keeps_size() const { return auto_pad_ >= AutoPad::kSameUpper; }
  void check_rank(const Dims& sizes, const Dims& kernel) const;
  // With the attributes filled in, but no sizes.
  WindowAxis axis_at(size_t index, size_t rank) const;
  Dim output_size(const WindowAxis& axis, const Dim& input, const Dim& kernel) const;
  void share_padding(WindowAxis& axis, int64_t extra) const;

  std::vector<int64_t> kernel_shape_;
  std::vector<int64_t> strides_;
  std::vector<int64_t> dilations_;
  std::vector<int64_t> pads_;
  std::vector<int64_t> output_padding_;
  std::vector<int64_t> output_shape_;
  AutoPad auto_pad_;
  bool ceil_mode_;
};

// The same for Conv and its relatives, which also have groups and filters [M,C/groups,kernel...].
class ConvolutionRule {
 public:
  explicit ConvolutionRule(const Operation& operation);

  int64_t groups() const { return groups_; }
  const WindowRule& window_rule() const { return window_; }

  // Either shape may lack a rank. This checks all that convolve() relies on, except for types.
  SymbolicShape output_shape(const SymbolicShape& x, const SymbolicShape& filters,
                             const Fact& bias = Fact::none(),
                             ImageLayout layout = ImageLayout::kPlanar) const;
  Window place(const Shape& x, const Shape& filters) const;
  // ConvTranspose's output, whose filters are [C,M/groups,kernel...].
  SymbolicShape transposed_shape(const SymbolicShape& x, const SymbolicShape& filters,
                                 const Fact& bias, ImageLayout layout = ImageLayout::kPlanar) const;

  // Two operations for each tap of each output.
  static double cost(const Fact& filters, const Fact& y);

 private:
  WindowRule window_;
  int64_t groups_;
};

// Throws unless `values`, if it is there, may hold one value for each of `channels`.
void check_per_channel(std::string_view name, const Fact& values, const Dim& channels);

}  // namespace troupe::core
