#include "compute/ops/vision/resampling.hpp"

#include <algorithm>
#include <cmath>

#include "base/numbers.hpp"
#include "base/type_dispatch.hpp"
#include "compute/kernels/convert.hpp"
#include "compute/kernels/samples.hpp"
#include "compute/kernels/strided.hpp"
#include "compute/parallel.hpp"

namespace troupe::core {
namespace {

using Transform = Resampling::Transform;
using Rounding = Resampling::Rounding;

template <class Real>
Real position_in(Transform transform, const ResizedAxis& axis, Real out) {
  const Real half = 0.5;
  const Real last = axis.input - 1;
  const Real last_out = axis.length - 1;
  const Real centered = (out + half) / axis.scale - half;
  switch (transform) {
    case Transform::kHalfPixel:
      return centered;
    case Transform::kHalfPixelSymmetric:
      return half * axis.input * static_cast<Real>(1 - axis.output / axis.length) + centered;
    case Transform::kPytorchHalfPixel:
      return axis.output > 1 ? centered : 0;
    case Transform::kAlignCorners:
      return axis.output > 1 ? out * last / last_out : 0;
    case Transform::kAsymmetric:
      return out / axis.scale;
    case Transform::kCropAndResize:
      if (axis.output == 1) return half * (axis.crop_begin + axis.crop_end) * last;
      return axis.crop_begin * last + out * (axis.crop_end - axis.crop_begin) * last / last_out;
    case Transform::kHalfPixelForNearest:
      return (out + half) / axis.scale;
  }
  return out;
}

// Where an output lies in the input. Frameworks reckon this in float32, which decides ties, so
// that is used for as long as it can tell the elements apart.
double source_position(const Resampling& how, const ResizedAxis& axis, int64_t out) {
  constexpr int64_t kLongestForFloat = 1 << 22;
  if (std::max(axis.input, axis.output) > kLongestForFloat)
    return position_in<double>(how.transform, axis, out);
  return position_in<float>(how.transform, axis, out);
}

// At most one element outside the input, whatever the crop.
double bounded_position(const Resampling& how, const ResizedAxis& axis, int64_t out) {
  return std::fmin(std::fmax(source_position(how, axis, out), -1), axis.input);
}

int64_t nearest_index(const Resampling& how, const ResizedAxis& axis, int64_t out) {
  double position = bounded_position(how, axis, out);
  if (how.rounding == Rounding::kPreferFloor) position -= 0.5;
  if (how.rounding == Rounding::kPreferCeil) position += 0.5;
  const bool up = how.rounding == Rounding::kPreferFloor || how.rounding == Rounding::kCeil ||
                  (how.rounding == Rounding::kByDirection && axis.scale < 1);
  return std::clamp<int64_t>(up ? std::ceil(position) : std::floor(position), 0, axis.input - 1);
}

SampleTable filter_samples(const Resampling& how, const ResizedAxis& axis) {
  const bool is_cubic = how.mode == Resampling::Mode::kCubic;
  const double squeeze = how.antialias ? std::min(axis.scale, 1.0F) : 1;
  const double reach = (is_cubic ? 2 : 1) / squeeze;
  SampleTable table;
  Samples samples;
  for (int64_t out = 0; out < axis.output; ++out) {
    const double position = bounded_position(how, axis, out);
    double total = 0;
    samples.clear();
    for (int64_t index = std::floor(position - reach) + 1; index < position + reach; ++index) {
      const int64_t inside = std::clamp<int64_t>(index, 0, axis.input - 1);
      if (how.exclude_outside && inside != index) continue;
      const double distance = (index - position) * squeeze;
      samples.push_back({inside, is_cubic ? cubic_weight(distance, how.cubic_coefficient)
                                          : linear_weight(distance)});
      total += samples.back().weight;
    }
    for (Sample& sample : samples) sample.weight /= total != 0 ? total : 1;
    table.add_output(samples);
  }
  return table;
}

// Calls body(line, outputs) for parts of the lines along an axis, each element `depth` deep.
void for_each_line(const ResizedAxis& axis, const Tensor& y, double cost_each,
                   FunctionRef<void(int64_t, Interval)> body) {
  const Window lines = {{{.output = axis.output}}};
  parallel_for(y.shape().product(0, axis.axis + 1), cost_each,
               [&](int64_t begin, int64_t end) { lines.for_each_output_row({begin, end}, body); });
}

void pick_along(const Resampling& how, const ResizedAxis& axis, const Tensor& x, Tensor& y) {
  const int64_t depth = x.shape().product(axis.axis + 1, x.rank());
  Tensor table(kInt64, {axis.output});
  int64_t* sources = table.mutable_data<int64_t>();
  for (int64_t out = 0; out < axis.output; ++out) sources[out] = nearest_index(how, axis, out);
  with_storage_type(x.type(), [&]<class T>() {
    for_each_line(axis, y, depth, [&](int64_t line, Interval outputs) {
      const T* from = x.data<T>() + line * axis.input * depth;
      T* to = y.mutable_data<T>() + line * axis.output * depth;
      if (depth == 1)
        for (int64_t out = outputs.begin; out < outputs.end; ++out) to[out] = from[sources[out]];
      else
        for (int64_t out = outputs.begin; out < outputs.end; ++out)
          std::copy_n(from + sources[out] * depth, depth, to + out * depth);
    });
  });
}

void filter_along(const Resampling& how, const ResizedAxis& axis, const Tensor& x, Tensor& y) {
  const int64_t depth = x.shape().product(axis.axis + 1, x.rank());
  const SampleTable table = filter_samples(how, axis);
  const double cost = 2.0 * depth * table.sample_count() / axis.output;
  with_float_type(x.type(), [&]<class T>() {
    for_each_line(axis, y, cost, [&](int64_t line, Interval outputs) {
      table.interpolate(x.data<T>() + line * axis.input * depth,
                        y.mutable_data<T>() + line * axis.output * depth, outputs, depth);
    });
  });
}

// Overwrites the outputs that lie outside the input.
void extrapolate(const Resampling& how, const ResizedAxis& axis, Tensor& y) {
  Tensor value(y.type(), {});
  if (y.type() != kString) set_number(value, 0, how.extrapolation);
  const int64_t depth = y.shape().product(axis.axis + 1, y.rank());
  const Shape block = {y.shape().product(0, axis.axis), depth};
  for (int64_t out = 0; out < axis.output; ++out) {
    const double position = source_position(how, axis, out);
    if (position >= 0 && position <= axis.input - 1) continue;
    copy_strided(block, value, {0, {0, 0}}, y, {out * depth, {axis.output * depth, 1}});
  }
}

// Inner axes are the slow ones, so they go when the tensor is smallest: after the others that
// shrink, and before the others that grow.
void order_passes(std::vector<ResizedAxis>& axes) {
  std::ranges::sort(axes, {}, [](const ResizedAxis& axis) {
    return axis.output < axis.input ? axis.axis : 2 * Shape::kMaxRank - axis.axis;
  });
}

void resample_integers(const Resampling& how, std::vector<ResizedAxis> axes, const Tensor& x,
                       Tensor& y) {
  Tensor exact(kFloat64, y.shape());
  resample(how, std::move(axes), converted(x, kFloat64), exact);
  with_integer_type(y.type(), [&]<class T>() {
    using Limits = std::numeric_limits<T>;
    std::ranges::transform(exact.elements<double>(), y.mutable_data<T>(), [](double value) {
      const double rounded = std::fmax(std::nearbyint(value), Limits::min());
      return rounded < static_cast<double>(Limits::max()) ? static_cast<T>(rounded) : Limits::max();
    });
  });
}

}  // namespace

void resample(const Resampling& how, std::vector<ResizedAxis> axes, const Tensor& x, Tensor& y) {
  const bool picks = how.mode == Resampling::Mode::kNearest;
  if (!picks && !is_float(x.type())) return resample_integers(how, std::move(axes), x, y);
  std::erase_if(axes, [](const ResizedAxis& axis) {
    return axis.input == axis.output && axis.scale == 1 && axis.crop_begin == 0 &&
           axis.crop_end == 1;
  });
  if (axes.empty()) return copy_elements(x, 0, y, 0, x.size());
  order_passes(axes);
  Tensor so_far = x;
  for (const ResizedAxis& axis : axes) {
    Shape shape = so_far.shape();
    shape[axis.axis] = axis.output;
    Tensor next = &axis == &axes.back() ? y : Tensor(x.type(), shape);
    (picks ? pick_along : filter_along)(how, axis, so_far, next);
    so_far = std::move(next);
  }
  if (how.transform == Transform::kCropAndResize)
    for (const ResizedAxis& axis : axes) extrapolate(how, axis, y);
}

}  // namespace troupe::core
