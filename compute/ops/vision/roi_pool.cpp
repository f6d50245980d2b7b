// Pools each region of interest into a fixed number of bins.

#include <algorithm>
#include <cmath>

#include "base/numbers.hpp"
#include "base/type_dispatch.hpp"
#include "compute/kernels/samples.hpp"
#include "compute/op_table.hpp"
#include "compute/ops/checks.hpp"
#include "compute/parallel.hpp"

namespace troupe::core {
namespace {

// Where the planes of a region's image begin.
int64_t start_of_image(const Tensor& x, int64_t image) {
  if (image < 0 || image >= x.dim(0))
    throw ModelError("the batch index {} is outside X {}", image, x.shape());
  return image * x.shape().product(1, 4);
}

template <class T>
T checked_corner(T position) {
  constexpr T kFarthest = 1 << 30;
  if (!(std::abs(position) <= kFarthest))
    throw ModelError("a region has a corner at {}, which is out of range", position);
  return position;
}

class RoiAlign final : public Op {
 public:
  explicit RoiAlign(const Operation& operation)
      : height_(operation.integer("output_height", 1)),
        width_(operation.integer("output_width", 1)),
        sampling_ratio_(operation.integer("sampling_ratio", 0)),
        scale_(operation.real("spatial_scale", 1)),
        takes_maximum_(operation.choice("mode", {"avg", "max"}) == 1),
        half_pixel_(operation.version >= 16 &&
                    operation.choice("coordinate_transformation_mode",
                                     {"half_pixel", "output_half_pixel"}) == 0) {
    constexpr int64_t kLargestRatio = 256;
    if (sampling_ratio_ > kLargestRatio)
      throw LimitError("sampling_ratio is {}, and at most {} is allowed", sampling_ratio_,
                       kLargestRatio);
  }

  Facts infer(InputFacts in) const override {
    require_float_inputs(in, {1});
    if (!is_integer(in[2].type)) refuse_type(in[2].type);
    const Dim count =
        better(shape_of_rank(in[1], "rois", 2)[0], shape_of_rank(in[2], "batch_indices", 1)[0]);
    require_shape(in[1], "rois", {count, 4});
    require_shape(in[2], "batch_indices", {count});
    return {{in[0].type, Dims{count, shape_of_rank(in[0], "X", 4)[1], height_, width_}}};
  }

  void run(Inputs in, Outputs out) const override {
    constexpr double kCostOfBin = 32;
    const Tensor& x = in[0];
    const int64_t bins = height_ * width_;
    with_float_type(x.type(), [&]<class T>() {
      parallel_for(in[1].dim(0), kCostOfBin * bins * x.dim(1), [&](int64_t begin, int64_t end) {
        SampleTable table;
        for (int64_t region = begin; region < end; ++region) {
          const T* from = x.data<T>() + start_of_image(x, integer_at(in[2], region));
          T* to = out[0].mutable_data<T>() + region * x.dim(1) * bins;
          sample_region(in[1].data<T>() + 4 * region, x.dim(2), x.dim(3), table);
          for (int64_t i = 0; i < x.dim(1); ++i, from += x.dim(2) * x.dim(3), to += bins) {
            if (takes_maximum_)
              table.take_largest(from, to);
            else
              table.interpolate(from, to);
          }
        }
      });
    });
  }

 private:
  template <class T>
  void sample_region(const T* corners, int64_t height, int64_t width, SampleTable& table) const {
    const std::vector<Samples> rows = sample_bins(corners[1], corners[3], height_, height);
    const std::vector<Samples> columns = sample_bins(corners[0], corners[2], width_, width);
    table.clear();
    Samples samples;
    for (const Samples& row : rows) {
      for (const Samples& column : columns) {
        samples = row;
        add_axis(samples, column, width);
        table.add_output(samples);
      }
    }
  }

  // Along one axis.
  template <class T>
  std::vector<Samples> sample_bins(T from, T to, int64_t bins, int64_t size) const {
    const T shift = half_pixel_ ? 0.5 : 0;
    const T start = checked_corner(from * scale_ - shift);
    const T length = checked_corner(to * scale_ - shift) - start;
    const T bin_size = (half_pixel_ ? length : std::max<T>(length, 1)) / bins;
    const int64_t points = sampling_ratio_ > 0 ? sampling_ratio_ : int64_t(std::ceil(bin_size));
    std::vector<Samples> result(bins);
    for (int64_t bin = 0; size > 0 && points > 0 && bin < bins; ++bin) {
      const double first = start + bin * bin_size;
      const double step = double{bin_size} / points;
      // Of a large region, only the points in and next to the image are visited.
      Interval near = {0, points};
      if (sampling_ratio_ <= 0 && points > 1)
        near = {int64_t(std::clamp<double>((-1 - first) / step - 2, 0, points - 1)),
                int64_t(std::clamp<double>((size - first) / step + 2, 1, points))};
      for (int64_t point = near.begin; point < near.end; ++point)
        add_point(first + (point + 0.5) * step, takes_maximum_ ? 1 : 1.0 / points, size,
                  result[bin]);
    }
    return result;
  }

  void add_point(double position, double weight, int64_t size, Samples& samples) const {
    if (position < -1 || position > size) {
      if (takes_maximum_) samples.push_back({0, 0});
      return;
    }
    position = std::clamp<double>(position, 0, size - 1);
    const auto below = static_cast<int64_t>(position);
    samples.push_back({below, weight * (below + 1 - position)});
    samples.push_back({std::min(below + 1, size - 1), weight * (position - below)});
  }

  int64_t height_;
  int64_t width_;
  int64_t sampling_ratio_;
  float scale_;
  bool takes_maximum_;
  bool half_pixel_;
};

class MaxRoiPool final : public Op {
 public:
  explicit MaxRoiPool(const Operation& operation)
      : bins_(operation.integers("pooled_shape")), scale_(operation.real("spatial_scale", 1)) {
    if (bins_.size() != 2) throw ModelError("pooled_shape has {} entries, not 2", bins_.size());
  }

  Facts infer(InputFacts in) const override {
    require_float_inputs(in, {1});
    const Dim count = shape_of_rank(in[1], "rois", 2)[0];
    require_shape(in[1], "rois", {count, kRegionSize});
    return {{in[0].type, Dims{count, shape_of_rank(in[0], "X", 4)[1], bins_[0], bins_[1]}}};
  }

  void run(Inputs in, Outputs out) const override {
    const Tensor& x = in[0];
    const int64_t size = out[0].shape().product(1, 4);
    with_float_type(x.type(), [&]<class T>() {
      parallel_for(in[1].dim(0), x.shape().product(1, 4), [&](int64_t begin, int64_t end) {
        for (int64_t region = begin; region < end; ++region)
          pool_region(x, start_of_image(x, integer_at(in[1], region * kRegionSize)),
                      in[1].data<T>() + region * kRegionSize + 1,
                      out[0].mutable_data<T>() + region * size);
      });
    });
  }

 private:
  static constexpr int64_t kRegionSize = 5;  // a batch index and two corners

  template <class T>
  std::vector<Interval> cut_into_bins(T from, T to, int64_t bins, int64_t size) const {
    const int64_t start = std::llround(checked_corner(from * scale_));
    const int64_t length = std::llround(checked_corner(to * scale_)) - start + 1;
    const float bin_size = std::max<float>(length, 1) / bins;
    const auto inside = [&](int64_t offset) {
      return std::clamp<int64_t>(start + offset, 0, size);
    };
    std::vector<Interval> result(bins);
    for (int64_t bin = 0; bin < bins; ++bin)
      result[bin] = {inside(std::floor(bin * bin_size)), inside(std::ceil((bin + 1) * bin_size))};
    return result;
  }

  template <class T>
  static T maximum_in(const T* plane, int64_t width, Interval rows, Interval columns) {
    if (rows.size() == 0 || columns.size() == 0) return 0;
    T maximum = std::numeric_limits<T>::lowest();
    for (int64_t row = rows.begin; row < rows.end; ++row)
      for (int64_t column = columns.begin; column < columns.end; ++column)
        maximum = std::max(maximum, plane[row * width + column]);
    return maximum;
  }

  template <class T>
  void pool_region(const Tensor& x, int64_t first, const T* corners, T* y) const {
    const std::vector<Interval> rows = cut_into_bins(corners[1], corners[3], bins_[0], x.dim(2));
    const std::vector<Interval> columns = cut_into_bins(corners[0], corners[2], bins_[1], x.dim(3));
    const T* plane = x.data<T>() + first;
    for (int64_t channel = 0; channel < x.dim(1); ++channel, plane += x.dim(2) * x.dim(3))
      for (const Interval& row : rows)
        for (const Interval& column : columns) *y++ = maximum_in(plane, x.dim(3), row, column);
  }

  std::vector<int64_t> bins_;
  float scale_;
};

}  // namespace

void add_roi_pool_ops(OpTable& table) {
  table.add<RoiAlign>(
      "RoiAlign",
      {.since = 10, .inputs = {3, 3}, .traits = kWidens, .note = "sampling_ratio is at most 256."});
  table.add<MaxRoiPool>("MaxRoiPool", {.inputs = {2, 2}, .traits = kWidens});
}

}  // namespace troupe::core
