// A convolution whose taps are moved by learned offsets, and read by linear interpolation.

#include <cmath>

#include "base/type_dispatch.hpp"
#include "compute/kernels/convolution.hpp"
#include "compute/kernels/samples.hpp"
#include "compute/kernels/window_rule.hpp"
#include "compute/op_table.hpp"
#include "compute/ops/checks.hpp"

namespace troupe::core {
namespace {

// The two neighbours of a position, as far as they are inside.
void sample_between(double position, int64_t size, Samples& samples) {
  samples.clear();
  if (!(position > -1 && position < size)) return;
  const auto below = static_cast<int64_t>(std::floor(position));
  if (below >= 0) samples.push_back({below, below + 1 - position});
  if (below + 1 < size) samples.push_back({below + 1, position - below});
}

// Tap by tap, the samples of some outputs. `offsets` is [taps, axes, positions], and `mask` is
// [taps, positions] or null.
template <class T>
void sample_moved_taps(const Window& window, Interval outputs, const T* offsets, const T* mask,
                       SampleTable& table) {
  const int64_t positions = window.output_size();
  const int64_t taps = window.kernel_size();
  Samples samples;
  Samples along_axis;
  table.clear();
  for (int64_t tap = 0; tap < taps; ++tap) {
    for (int64_t out = outputs.begin; out < outputs.end; ++out) {
      samples.assign(1, {0, mask != nullptr ? mask[tap * positions + out] : 1.0});
      const T* offset = offsets + tap * window.rank() * positions + out;
      int64_t inner_positions = positions;
      int64_t inner_taps = taps;
      for (const WindowAxis& axis : window.axes) {
        inner_positions /= axis.output;
        inner_taps /= axis.kernel;
        const int64_t usual =
            axis.position(out / inner_positions % axis.output, tap / inner_taps % axis.kernel);
        sample_between(usual + double{*offset}, axis.input, along_axis);
        add_axis(samples, along_axis, axis.input);
        offset += positions;
      }
      table.add_output(samples);
    }
  }
}

class DeformConv final : public Op {
 public:
  explicit DeformConv(const Operation& operation)
      : rule_(operation), offset_groups_(operation.integer("offset_group", 1)) {
    if (offset_groups_ < 1 || offset_groups_ > WindowRule::kLargestAttribute)
      throw ModelError("offset_group is {}, which is out of range", offset_groups_);
  }

  Facts infer(InputFacts in) const override {
    require_float_inputs(in, {1, 2, 3, 4});
    const SymbolicShape y = rule_.output_shape(in[0].shape, in[1].shape, in[3]);
    if (!y.has_rank()) return {{in[0].type}};
    const Dim channels = shape_of_rank(in[0], "X", y.rank())[1];
    if (channels.is_constant() && channels.constant() % offset_groups_ != 0)
      throw ModelError("{} channels do not divide into {} offset groups", channels, offset_groups_);
    Dims expected = y.dims();
    expected[1] = shape_of_rank(in[1], "W", y.rank()).product(2, y.rank()) * offset_groups_;
    require_shape(in[4], "mask", expected);
    expected[1] = expected[1] * (y.rank() - 2);
    require_shape(in[2], "offset", expected);
    return {{in[0].type, y}};
  }

  void run(Inputs in, Outputs out) const override {
    const Window window = rule_.place(in[0].shape(), in[1].shape());
    const auto fill = [&](int64_t image, Interval outputs, Tensor& matrix) {
      with_float_type(matrix.type(), [&]<class T>() {
        unfold(window, in, image, outputs, matrix.mutable_data<T>());
      });
    };
    convolve_unfolded(rule_.groups(), fill, in[1], in[3], out[0]);
  }

  double cost(InputFacts in, std::span<const Fact> out) const override {
    return ConvolutionRule::cost(in[1], out[0]);
  }

 private:
  template <class T>
  void unfold(const Window& window, Inputs in, int64_t image, Interval outputs, T* matrix) const {
    const int64_t channels = in[0].dim(1) / offset_groups_;
    const int64_t mask_size = window.kernel_size() * window.output_size();
    SampleTable table;
    for (int64_t group = image * offset_groups_; group < (image + 1) * offset_groups_; ++group) {
      sample_moved_taps(window, outputs, in[2].data<T>() + group * mask_size * window.rank(),
                        in.has(4) ? in[4].data<T>() + group * mask_size : nullptr, table);
      for (int64_t plane = group * channels; plane < (group + 1) * channels; ++plane) {
        table.interpolate(in[0].data<T>() + plane * window.input_size(), matrix);
        matrix += table.output_count();
      }
    }
  }

  ConvolutionRule rule_;
  int64_t offset_groups_;
};

}  // namespace

void add_deform_conv_ops(OpTable& table) {
  table.add<DeformConv>("DeformConv", {.since = 19, .inputs = {3, 5}, .traits = kWidens});
}

}  // namespace troupe::core
