// Reads an image at the points of a grid.

#include <algorithm>
#include <cmath>

#include "base/rounding.hpp"
#include "base/type_dispatch.hpp"
#include "compute/kernels/convert.hpp"
#include "compute/kernels/samples.hpp"
#include "compute/kernels/window_rule.hpp"
#include "compute/op_table.hpp"
#include "compute/ops/checks.hpp"
#include "compute/parallel.hpp"

namespace troupe::core {
namespace {

class GridSample final : public Op {
 public:
  explicit GridSample(const Operation& operation)
      // Opset 20 renamed two of the modes.
      : mode_(Mode(operation.choice("mode", {"linear", "cubic", "nearest", "bilinear", "bicubic"}) %
                   3)),
        padding_(Padding(operation.choice("padding_mode", {"zeros", "border", "reflection"}))),
        align_corners_(operation.flag("align_corners")) {}

  Facts infer(InputFacts in) const override {
    const Fact& x = in[0];
    if (!is_float(x.type) && !is_integer(x.type) && x.type != kBool) refuse_type(x.type);
    if (!is_float(in[1].type)) refuse_type(in[1].type);
    const SymbolicShape& ranked = x.shape.has_rank() ? x.shape : in[1].shape;
    if (!ranked.has_rank()) return {{x.type}};
    const ImageDims image = ImageDims::of(shape_of_rank(x, "X", ranked.rank()));
    const ImageDims grid =
        ImageDims::of(shape_of_rank(in[1], "grid", ranked.rank()), ImageLayout::kChannelsLast);
    if (differ(grid.batch, image.batch) || differ(grid.channels, ranked.rank() - 2))
      throw ModelError("grid {} does not suit X {}", in[1].shape, x.shape);
    return {
        {x.type, ImageDims{better(image.batch, grid.batch), image.channels, grid.spatial}.shape()}};
  }

  void run(Inputs in, Outputs out) const override {
    const ElementType type = in[0].type() == kFloat32 ? kFloat32 : kFloat64;
    Tensor y = type == out[0].type() ? out[0] : Tensor(type, out[0].shape());
    with_float_type(
        type, [&]<class T>() { sample<T>(converted(in[0], type), converted(in[1], type), y); });
    if (type != out[0].type()) convert(y, out[0]);
  }

 private:
  enum class Mode { kLinear, kCubic, kNearest };
  enum class Padding { kZeros, kBorder, kReflection };

  template <class T>
  void sample(const Tensor& x, const Tensor& grid, Tensor& y) const {
    constexpr int64_t kBlock = 256;  // points whose samples are kept at once
    constexpr double kCostOfSample = 8;
    const std::span<const int64_t> sizes = spatial_sizes(x.shape());
    const int64_t rank = std::ssize(sizes);
    const int64_t channels = x.dim(1);
    const int64_t plane = x.shape().product(2, x.rank());
    const int64_t points = y.shape().product(2, y.rank());
    const int64_t blocks = divide_up(points, kBlock);
    const double cost = kCostOfSample * kBlock * (channels + kCostOfSample);
    parallel_for(x.dim(0) * blocks, cost, [&](int64_t begin, int64_t end) {
      SampleTable table;
      Samples samples;
      Samples along_axis;
      for (int64_t task = begin; task < end; ++task) {
        const int64_t image = task / blocks;
        const int64_t first = task % blocks * kBlock;
        table.clear();
        for (int64_t point = first; point < std::min(first + kBlock, points); ++point) {
          // A point lists its coordinates from the last axis to the first.
          const T* coordinate = grid.data<T>() + (image * points + point + 1) * rank;
          samples.assign(1, {0, 1});
          for (const int64_t size : sizes) {
            sample_axis(position_of(*--coordinate, size), size, along_axis);
            add_axis(samples, along_axis, size);
          }
          table.add_output(samples);
        }
        for (int64_t i = image * channels; i < (image + 1) * channels; ++i)
          table.interpolate(x.data<T>() + i * plane, y.mutable_data<T>() + i * points + first);
      }
    });
  }

  template <class T>
  double position_of(T coordinate, int64_t size) const {
    return align_corners_ ? (coordinate + 1) / 2 * (size - 1) : ((coordinate + 1) * size - 1) / 2;
  }

  void sample_axis(double position, int64_t size, Samples& samples) const {
    constexpr double kFarthest = 0x1p40;
    constexpr double kCubicCoefficient = -0.75;
    samples.clear();
    if (size == 0) return;
    if (!(std::abs(position) < kFarthest)) position = position > 0 ? kFarthest : -kFarthest;
    if (mode_ == Mode::kNearest) return add_padded(std::nearbyint(position), 1.0, size, samples);
    const int64_t reach = mode_ == Mode::kCubic ? 2 : 1;
    const auto below = static_cast<int64_t>(std::floor(position));
    for (int64_t index = below + 1 - reach; index <= below + reach; ++index)
      add_padded(index,
                 mode_ == Mode::kCubic ? cubic_weight(index - position, kCubicCoefficient)
                                       : linear_weight(index - position),
                 size, samples);
  }

  void add_padded(int64_t index, double weight, int64_t size, Samples& samples) const {
    if (index < 0 || index >= size) {
      if (padding_ == Padding::kZeros) return;
      index = padding_ == Padding::kBorder ? std::clamp<int64_t>(index, 0, size - 1)
                                           : reflected(index, size);
    }
    samples.push_back({index, weight});
  }

  // The mirror stands on the centre of the outermost element if corners align, else on its edge.
  int64_t reflected(int64_t index, int64_t size) const {
    const int64_t period = std::max<int64_t>(2 * (align_corners_ ? size - 1 : size), 1);
    const int64_t phase = (index % period + period) % period;
    return phase < size ? phase : period - phase - (align_corners_ ? 0 : 1);
  }

  Mode mode_;
  Padding padding_;
  bool align_corners_;
};

}  // namespace

void add_grid_sample_ops(OpTable& table) {
  table.add<GridSample>("GridSample", {.since = 16,
                                       .inputs = {2, 2},
                                       .traits = kWidens,
                                       .note = "X holds real numbers or booleans."});
}

}  // namespace troupe::core
