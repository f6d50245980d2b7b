#include "compute/kernels/window_rule.hpp"

#include <algorithm>
#include <functional>

#include "base/error.hpp"
#include "compute/op.hpp"

namespace troupe::core {
namespace {

std::vector<int64_t> window_attribute(const Operation& operation, std::string_view name,
                                      int64_t least) {
  std::vector<int64_t> values = operation.integers(name);
  for (const int64_t value : values)
    if (value < least || value > WindowRule::kLargestAttribute)
      throw ModelError("{} holds {}, which is not between {} and {}", name, value, least,
                       WindowRule::kLargestAttribute);
  return values;
}

int64_t entry_or(const std::vector<int64_t>& values, size_t index, int64_t fallback) {
  return values.empty() ? fallback : values[index];
}

Dim extent_of(const WindowAxis& axis, const Dim& kernel) {
  return (kernel - 1) * axis.dilation + 1;
}

}  // namespace

ImageDims ImageDims::of(const SymbolicShape& shape, ImageLayout layout) {
  if (shape.rank() < 3)
    throw ModelError("X {} needs a batch axis, a channel axis and at least one more", shape);
  const Dims& dims = shape.dims();
  if (layout == ImageLayout::kPlanar) return {dims[0], dims[1], {dims.begin() + 2, dims.end()}};
  return {dims[0], dims.back(), {dims.begin() + 1, dims.end() - 1}};
}

SymbolicShape ImageDims::shape(ImageLayout layout) const {
  Dims dims = {batch};
  dims.insert(dims.end(), spatial.begin(), spatial.end());
  dims.insert(layout == ImageLayout::kPlanar ? dims.begin() + 1 : dims.end(), channels);
  return dims;
}

std::span<const int64_t> spatial_sizes(const Shape& image, ImageLayout layout) {
  if (layout == ImageLayout::kPlanar) return {image.begin() + 2, image.end()};
  return {image.begin() + 1, image.end() - 1};
}

WindowRule::WindowRule(const Operation& operation)
    : kernel_shape_(window_attribute(operation, "kernel_shape", 1)),
      strides_(window_attribute(operation, "strides", 1)),
      dilations_(window_attribute(operation, "dilations", 1)),
      pads_(window_attribute(operation, "pads", 0)),
      output_padding_(window_attribute(operation, "output_padding", 0)),
      output_shape_(window_attribute(operation, "output_shape", 0)),
      auto_pad_(AutoPad::kNotSet),
      ceil_mode_(operation.flag("ceil_mode")) {
  // Some exporters write an empty string for the default.
  if (!operation.text("auto_pad", "").empty())
    auto_pad_ = static_cast<AutoPad>(
        operation.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"}));
  if (auto_pad_ != AutoPad::kNotSet) pads_.clear();
}

Dims WindowRule::kernel_of(const SymbolicShape& filters, size_t rank) const {
  Dims declared(kernel_shape_.begin(), kernel_shape_.end());
  if (!filters.has_rank()) return declared.empty() ? Dims(rank) : declared;
  if (filters.dims().size() != rank + 2)
    throw ModelError("W {} does not suit an X of {} spatial axes", filters, rank);
  Dims kernel(filters.dims().begin() + 2, filters.dims().end());
  if (declared.empty()) return kernel;
  if (declared.size() != rank || !std::ranges::equal(declared, kernel, std::not_fn(differ)))
    throw ModelError("kernel_shape {} does not match W {}", SymbolicShape(declared), filters);
  return declared;
}

void WindowRule::check_rank(const Dims& sizes, const Dims& kernel) const {
  const auto check = [&](std::string_view name, size_t count, size_t for_each_axis) {
    if (count != 0 && count != sizes.size() * for_each_axis)
      throw ModelError("{} has {} entries for {} spatial axes", name, count, sizes.size());
  };
  if (kernel.empty()) throw ModelError("kernel_shape is missing");
  check("kernel_shape", kernel.size(), 1);
  check("strides", strides_.size(), 1);
  check("dilations", dilations_.size(), 1);
  check("pads", pads_.size(), 2);
  check("output_padding", output_padding_.size(), 1);
  // Some exporters include the batch and the channels.
  if (output_shape_.size() != sizes.size() + 2) check("output_shape", output_shape_.size(), 1);
  for (const Dim& size : kernel)
    if (at_most(size, 0) || at_most(kLargestAttribute + 1, size))
      throw ModelError("the kernel {} is empty or too large", SymbolicShape(kernel));
}

WindowAxis WindowRule::axis_at(size_t index, size_t rank) const {
  return {.stride = entry_or(strides_, index, 1),
          .dilation = entry_or(dilations_, index, 1),
          .pad_begin = entry_or(pads_, index, 0),
          .pad_end = entry_or(pads_, rank + index, 0)};
}

Dim WindowRule::output_size(const WindowAxis& axis, const Dim& input, const Dim& kernel) const {
  if (keeps_size()) return ceil_div(input, axis.stride);
  Dim overhang = axis.pad_end - extent_of(axis, kernel);
  // Rounding up adds no window that would start in the padding.
  if (ceil_mode_) overhang = min(overhang + (axis.stride - 1), -1);
  return floor_div(input + (overhang + axis.pad_begin + axis.stride), axis.stride);
}

void WindowRule::share_padding(WindowAxis& axis, int64_t extra) const {
  const int64_t total =
      std::max<int64_t>((axis.output - 1) * axis.stride + axis.extent() + extra - axis.input, 0);
  axis.pad_begin = auto_pad_ == AutoPad::kSameUpper ? total / 2 : total - total / 2;
  axis.pad_end = total - axis.pad_begin;
}

Dims WindowRule::output_sizes(const Dims& input, const Dims& kernel) const {
  check_rank(input, kernel);
  Dims output;
  for (size_t i = 0; i < input.size(); ++i) {
    output.push_back(output_size(axis_at(i, input.size()), input[i], kernel[i]));
    if (output.back().is_negative())
      throw ModelError("the kernel {} does not fit into the padded image {}", SymbolicShape(kernel),
                       SymbolicShape(input));
  }
  return output;
}

Window WindowRule::place(std::span<const int64_t> input, std::span<const int64_t> kernel) const {
  Window window;
  window.axes.reserve(input.size());
  for (size_t i = 0; i < input.size(); ++i) {
    WindowAxis& axis = window.axes.emplace_back(axis_at(i, input.size()));
    axis.input = input[i];
    axis.kernel = kernel[i];
    axis.output = output_size(axis, input[i], kernel[i]).constant();
    if (keeps_size()) share_padding(axis, 0);
  }
  return window;
}

Dims WindowRule::input_sizes(const Dims& output, const Dims& kernel) const {
  check_rank(output, kernel);
  if (!output_shape_.empty())
    return {output_shape_.end() - std::ssize(output), output_shape_.end()};
  Dims input;
  for (size_t i = 0; i < output.size(); ++i) {
    const WindowAxis axis = axis_at(i, output.size());
    const int64_t margin = entry_or(output_padding_, i, 0) - axis.pad_begin - axis.pad_end;
    input.push_back(keeps_size()
                        ? output[i] * axis.stride
                        : (output[i] - 1) * axis.stride + extent_of(axis, kernel[i]) + margin);
  }
  return input;
}

Window WindowRule::place_transposed(std::span<const int64_t> input, std::span<const int64_t> output,
                                    std::span<const int64_t> kernel) const {
  Window window;
  for (size_t i = 0; i < input.size(); ++i) {
    WindowAxis& axis = window.axes.emplace_back(axis_at(i, input.size()));
    axis.input = input[i];
    axis.output = output[i];
    axis.kernel = kernel[i];
    if (keeps_size() || !output_shape_.empty())
      share_padding(axis, entry_or(output_padding_, i, 0));
  }
  return window;
}

ConvolutionRule::ConvolutionRule(const Operation& operation)
    : window_(operation), groups_(operation.integer("group", 1)) {
  if (groups_ < 1) throw ModelError("group is {}, which is not positive", groups_);
}

SymbolicShape ConvolutionRule::output_shape(const SymbolicShape& x, const SymbolicShape& filters,
                                            const Fact& bias, ImageLayout layout) const {
  if (!x.has_rank() && !filters.has_rank()) return {};
  ImageDims image =
      ImageDims::of(x.has_rank() ? x : SymbolicShape::of_rank(filters.rank()), layout);
  const Dims kernel = window_.kernel_of(filters, image.spatial.size());
  if (filters.has_rank()) {
    if (differ(image.channels, filters[1] * groups_) ||
        (filters[1].is_constant() && (filters[1] * groups_).is_unknown()))
      throw ModelError("X {} has {} channels, but W {} with group {} takes {}", x, image.channels,
                       filters, groups_, filters[1] * groups_);
    if (filters[0].is_constant() && filters[0].constant() % groups_ != 0)
      throw ModelError("the filters of W {} do not divide into {} groups", filters, groups_);
  }
  image.channels = filters.has_rank() ? filters[0] : Dim::unknown();
  check_per_channel("B", bias, image.channels);
  image.spatial = window_.output_sizes(image.spatial, kernel);
  return image.shape(layout);
}

Window ConvolutionRule::place(const Shape& x, const Shape& filters) const {
  return window_.place(spatial_sizes(x), spatial_sizes(filters));
}

SymbolicShape ConvolutionRule::transposed_shape(const SymbolicShape& x,
                                                const SymbolicShape& filters, const Fact& bias,
                                                ImageLayout layout) const {
  if (!x.has_rank() && !filters.has_rank()) return {};
  ImageDims image =
      ImageDims::of(x.has_rank() ? x : SymbolicShape::of_rank(filters.rank()), layout);
  const Dims kernel = window_.kernel_of(filters, image.spatial.size());
  if (filters.has_rank()) {
    if (differ(image.channels, filters[0]))
      throw ModelError("X {} has {} channels, but W {} takes {}", x, image.channels, filters,
                       filters[0]);
    if (filters[0].is_constant() && filters[0].constant() % groups_ != 0)
      throw ModelError("the channels of W {} do not divide into {} groups", filters, groups_);
  }
  image.channels = filters.has_rank() ? filters[1] * groups_ : Dim::unknown();
  check_per_channel("B", bias, image.channels);
  image.spatial = window_.input_sizes(image.spatial, kernel);
  return image.shape(layout);
}

double ConvolutionRule::cost(const Fact& filters, const Fact& y) {
  if (!filters.shape.has_rank()) return estimated_elements(y);
  const Dims& dims = filters.shape.dims();
  return 2 * estimated_elements(y) *
         estimated_elements({filters.type, Dims(dims.begin() + 1, dims.end())});
}

void check_per_channel(std::string_view name, const Fact& values, const Dim& channels) {
  if (values.is_none() || !values.shape.has_rank()) return;
  if (values.shape.rank() != 1 || differ(values.shape[0], channels))
    throw ModelError("{} {} does not hold one value for each of {} channels", name, values.shape,
                     channels);
}

}  // namespace troupe::core
