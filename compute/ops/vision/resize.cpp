// Resize and Upsample, its forerunner: which sizes come out. resampling.cpp computes the values.

#include <algorithm>
#include <cmath>

#include "base/numbers.hpp"
#include "base/type_dispatch.hpp"
#include "compute/op_table.hpp"
#include "compute/ops/arguments.hpp"
#include "compute/ops/checks.hpp"
#include "compute/ops/vision/resampling.hpp"

namespace troupe::core {
namespace {

constexpr int kFirstOpsetWithSizes = 11;
constexpr double kLongestResizedAxis = 0x1p62;

Resampling resampling_of(const Operation& operation) {
  Resampling how;
  how.mode = operation.text("mode", "") == "bilinear"
                 ? Resampling::Mode::kLinear
                 : Resampling::Mode(operation.choice("mode", {"nearest", "linear", "cubic"}));
  if (operation.is("Upsample") || operation.version < kFirstOpsetWithSizes) return how;
  how.transform = Resampling::Transform(
      operation.choice("coordinate_transformation_mode",
                       {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                        "asymmetric", "tf_crop_and_resize", "tf_half_pixel_for_nn"}));
  how.rounding = Resampling::Rounding(operation.choice(
      "nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"}));
  how.antialias = operation.flag("antialias");
  how.exclude_outside = operation.flag("exclude_outside");
  how.cubic_coefficient = operation.real("cubic_coeff_a", -0.75F);
  how.extrapolation = operation.real("extrapolation_value", 0);
  return how;
}

// Null from opset 9 on, where they are an input.
Tensor scales_attribute(const Operation& operation) {
  if (operation.has("scales")) return Tensor::list(operation.reals("scales"));
  if (!operation.has("height_scale")) return {};
  return Tensor::list<float>({1, 1, operation.real("height_scale"), operation.real("width_scale")});
}

Dim whole_size(double size) {
  return size < kLongestResizedAxis ? Dim(static_cast<int64_t>(size)) : Dim::unknown();
}

// Whole scales and their inverses are exact, so symbols survive them.
Dim scaled_size(const Dim& size, float scale) {
  if (!(scale > 0 && scale < kLongestResizedAxis))
    throw ModelError("the scale {} is out of range", scale);
  if (scale == std::floor(scale)) return size * whole_size(scale);
  int exponent = 0;
  if (std::frexp(scale, &exponent) == 0.5F && !whole_size(1.0 / scale).is_unknown())
    return floor_div(size, whole_size(1.0 / scale));
  return size.is_constant() ? whole_size(scale * static_cast<float>(size.constant())) : Dim();
}

class Resize final : public Op {
 public:
  explicit Resize(const Operation& operation)
      : how_(resampling_of(operation)),
        axes_(operation.integers("axes")),
        fixed_scales_(scales_attribute(operation)),
        scales_input_(operation.is("Upsample") || operation.version < kFirstOpsetWithSizes ? 1 : 2),
        policy_(Policy(operation.choice("keep_aspect_ratio_policy",
                                        {"stretch", "not_larger", "not_smaller"}))) {}

  Facts infer(InputFacts in) const override {
    const Fact& x = in[0];
    if (how_.mode != Resampling::Mode::kNearest && !is_float(x.type) && !is_integer(x.type))
      refuse_type(x.type);
    if (!x.shape.has_rank()) return {{x.type}};
    const std::vector<int64_t> axes = axes_in(x.shape.rank());
    Dims input;
    for (const int64_t axis : axes) input.push_back(x.shape[axis]);
    if (crops() && is_given(in[1])) require_shape(in[1], "roi", {2 * std::ssize(axes)});

    const Dims output = output_sizes(input, in);
    Dims dims = x.shape.dims();
    for (size_t i = 0; i < axes.size(); ++i) dims[axes[i]] = output[i];
    if (x.shape.element_count().is(0) && at_most(1, SymbolicShape(dims).element_count()))
      throw ModelError("the empty X {} cannot be resized to {}", x.shape, SymbolicShape(dims));
    return {{x.type, dims}};
  }

  void run(Inputs in, Outputs out) const override {
    const Tensor& scales = fixed_scales_ ? fixed_scales_ : in[scales_input_];
    const std::vector<int64_t> axes = axes_in(in[0].rank());
    const int64_t count = std::ssize(axes);
    std::vector<int64_t> input(count);
    for (int64_t i = 0; i < count; ++i) input[i] = in[0].dim(axes[i]);
    std::vector<ResizedAxis> resized;
    for (int64_t i = 0; i < count; ++i) {
      const int64_t output = out[0].dim(axes[i]);
      ResizedAxis axis = {axes[i], input[i], output, static_cast<double>(output),
                          static_cast<float>(output) / static_cast<float>(input[i])};
      const bool has_scales = scales && scales.size() > 0;
      if (has_scales || policy_ != Policy::kStretch) {
        axis.scale = has_scales ? number_at(scales, i) : common_scale(input, to_integers(in[3]));
        axis.length = double{axis.scale} * input[i];
      }
      if (crops() && in.has(1) && in[1].size() > 0) {
        axis.crop_begin = number_at(in[1], i);
        axis.crop_end = number_at(in[1], count + i);
      }
      resized.push_back(axis);
    }
    resample(how_, std::move(resized), in[0], out[0]);
  }

 private:
  enum class Policy { kStretch, kNotLarger, kNotSmaller };

  // An empty tensor stands for an omitted one.
  static bool is_given(const Fact& list) {
    return !list.is_none() && at_most(1, list.shape.element_count());
  }
  static bool is_omitted(const Fact& list) {
    return list.is_none() || list.shape.element_count().is(0);
  }

  bool crops() const { return how_.transform == Resampling::Transform::kCropAndResize; }

  std::vector<int64_t> axes_in(int64_t rank) const {
    if (axes_.empty()) return leading_axes(rank);
    const Shape axes = distinct_axes(axes_, rank);
    return {axes.begin(), axes.end()};
  }

  Dims output_sizes(const Dims& input, InputFacts in) const {
    const Fact scales = fixed_scales_ ? Fact::constant(fixed_scales_) : in[scales_input_];
    const Fact& sizes = in[3];
    if ((is_given(scales) && is_given(sizes)) || (is_omitted(scales) && is_omitted(sizes)))
      throw ModelError("it needs either scales or sizes");
    if (is_given(sizes)) return requested_sizes(input, sizes);
    Dims output(input.size());
    if (!is_given(scales)) return output;
    if (!is_float(scales.type)) refuse_type(scales.type);
    require_shape(scales, "scales", {std::ssize(input)});
    if (!scales.value) return output;
    const std::vector<double> factors = to_numbers(scales.value.aligned());
    std::ranges::transform(input, factors, output.begin(), scaled_size);
    return output;
  }

  Dims requested_sizes(const Dims& input, const Fact& sizes) const {
    if (sizes.type != kInt64) throw ModelError("sizes is {}, not int64", sizes.type);
    require_shape(sizes, "sizes", {std::ssize(input)});
    Dims output = sizes.elements().value_or(Dims(input.size()));
    if (policy_ == Policy::kStretch) return output;
    if (input.empty()) return output;
    const std::optional<Shape> from = SymbolicShape(input).concrete();
    const std::optional<Shape> bounds = SymbolicShape(output).concrete();
    if (!from || !bounds) return Dims(input.size());
    if (std::ranges::min(*bounds) < 0) throw ModelError("sizes {} has a negative one", *bounds);
    const float scale =
        common_scale({from->begin(), from->end()}, {bounds->begin(), bounds->end()});
    for (size_t i = 0; i < input.size(); ++i)
      output[i] = whole_size(std::round(scale * (*from)[i]));
    return output;
  }

  // The one scale that keeps the aspect ratio.
  float common_scale(std::span<const int64_t> input, std::span<const int64_t> bounds) const {
    float scale = 0;
    for (size_t i = 0; i < input.size(); ++i) {
      const float ratio = static_cast<float>(bounds[i]) / std::max<float>(input[i], 1);
      if (i == 0 || (policy_ == Policy::kNotLarger ? ratio < scale : ratio > scale)) scale = ratio;
    }
    return scale;
  }

  Resampling how_;
  std::vector<int64_t> axes_;
  Tensor fixed_scales_;
  size_t scales_input_;
  Policy policy_;
};

}  // namespace

void add_resize_ops(OpTable& table) {
  table.add<Resize>("Upsample", {.inputs = {1, 2}, .traits = kWidens, .shape_inputs = {1}});
  table.add<Resize>(
      "Resize",
      {.since = 10,
       .inputs = {1, 4},
       .traits = kWidens,
       .shape_inputs = {1, 2, 3},
       .note = "Interpolated integers are rounded. With scales, align_corners and "
               "tf_crop_and_resize use the output's unrounded length, as ONNX's reference does."});
}

}  // namespace troupe::core
