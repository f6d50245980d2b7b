// Scales and shifts each channel by stored statistics or, in training, by those of the batch.

#include <cmath>

#include "base/numbers.hpp"
#include "base/type_dispatch.hpp"
#include "compute/kernels/convert.hpp"
#include "compute/kernels/rows.hpp"
#include "compute/kernels/strips.hpp"
#include "compute/kernels/window_rule.hpp"
#include "compute/op_table.hpp"
#include "compute/ops/checks.hpp"
#include "compute/parallel.hpp"

namespace troupe::core {
namespace {

// A tensor seen as [outer, channels, inner].
struct ChannelSplit {
  int64_t outer;
  int64_t channels;
  int64_t inner;
};

// Of each channel, as tensors of the type of x.
struct ChannelMoments {
  Tensor mean;
  Tensor variance;
};

template <class T>
ChannelMoments batch_moments(const T* x, ChannelSplit split) {
  ChannelMoments moments = {Tensor(kTypeOf<T>, {split.channels}),
                            Tensor(kTypeOf<T>, {split.channels})};
  const double count = 1.0 * split.outer * split.inner;
  parallel_for(split.channels, 4 * count, [&](int64_t begin, int64_t end) {
    for (int64_t channel = begin; channel < end; ++channel) {
      const auto average = [&](const auto& term) {
        double sum = 0;
        for (int64_t outer = 0; split.inner > 0 && outer < split.outer; ++outer)
          for (int64_t i = 0; i < split.inner; ++i)
            sum += term(x[(outer * split.channels + channel) * split.inner + i]);
        return sum / count;
      };
      const double mean = average([](double value) { return value; });
      moments.mean.mutable_data<T>()[channel] = mean;
      moments.variance.mutable_data<T>()[channel] =
          average([&](double value) { return (value - mean) * (value - mean); });
    }
  });
  return moments;
}

// With the mean folded into the shift, a large one would cancel the digits that matter.
template <class T>
void scale_channels(const T* x, ChannelSplit split, const T* means, const T* factors,
                    const T* shifts, T* y) {
  const StripLoops<T> loops = strip_loops<T>();
  const RowLoops<T>& planar_loops = row_loops<T>();
  const int64_t width = split.inner == 1 ? split.channels : split.inner;
  const int64_t rows = split.inner == 1 ? split.outer : split.outer * split.channels;
  parallel_for(rows, width, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      const int64_t channel = row % split.channels;
      if (split.inner == 1)
        loops.scale_each(x + row * width, means, factors, shifts, y + row * width, width);
      else
        planar_loops.apply(std::span(x + row * width, width),
                           {means[channel], factors[channel], shifts[channel]}, y + row * width);
    }
  });
}

class BatchNormalization final : public Op {
 public:
  BatchNormalization(const Operation& operation, ImageLayout layout)
      : layout_(layout),
        epsilon_(operation.real("epsilon", 1e-5F)),
        momentum_(operation.real("momentum", 0.9F)),
        per_element_(!operation.flag("spatial", true)),
        training_(operation.version >= 14 ? operation.flag("training_mode")
                                          : operation.output_count > 1),
        statistic_count_(operation.version >= 14 ? 2 : 4) {}

  Facts infer(InputFacts in) const override {
    require_float_inputs(in);
    const Fact& x = in[0];
    constexpr std::string_view kNames[] = {"scale", "B", "mean", "var"};
    for (size_t i = 1; i < in.size(); ++i) {
      if (!is_float(in[i].type)) refuse_type(in[i].type);
      if (x.shape.has_rank()) check_statistic(kNames[i - 1], in[i], x.shape);
    }
    Facts facts = {{x.type, x.shape}};
    for (int i = 0; training_ && i < statistic_count_; ++i)
      facts.push_back({in[3 + i % 2].type, in[3 + i % 2].shape});
    return facts;
  }

  void run(Inputs in, Outputs out) const override {
    with_float_type(in[0].type(), [&]<class T>() { normalize<T>(in, out); });
  }

 private:
  // The axes [begin, end) that the statistics run along.
  Interval channel_axes(int64_t rank) const {
    if (rank < 2) return {rank, rank};
    if (layout_ == ImageLayout::kChannelsLast) return {rank - 1, rank};
    return {1, per_element_ ? rank : 2};
  }

  void check_statistic(std::string_view name, const Fact& values, const SymbolicShape& x) const {
    const Interval axes = channel_axes(x.rank());
    const Dims sizes(x.dims().begin() + axes.begin, x.dims().begin() + axes.end);
    require_shape(values, name, sizes.empty() ? Dims{1} : sizes);
  }

  template <class T>
  void normalize(Inputs in, Outputs out) const {
    const Shape& shape = in[0].shape();
    const Interval axes = channel_axes(shape.rank());
    const ChannelSplit split = {shape.product(0, axes.begin), in[1].size(),
                                shape.product(axes.end, shape.rank())};
    const ChannelMoments moments =
        training_ ? batch_moments(in[0].data<T>(), split)
                  : ChannelMoments{converted(in[3], kTypeOf<T>), converted(in[4], kTypeOf<T>)};
    write_statistics(moments, in, out);
    if (in[0].size() == 0) return;

    const Tensor scale = converted(in[1], kTypeOf<T>);
    const Tensor bias = converted(in[2], kTypeOf<T>);
    Tensor factors(kTypeOf<T>, {split.channels});
    for (int64_t i = 0; i < split.channels; ++i)
      factors.mutable_data<T>()[i] =
          scale.data<T>()[i] / std::sqrt(moments.variance.data<T>()[i] + epsilon_);
    scale_channels(in[0].data<T>(), split, moments.mean.data<T>(), factors.data<T>(),
                   bias.data<T>(), out[0].mutable_data<T>());
  }

  // The running mean and variance and then, before opset 14, those of the batch.
  void write_statistics(const ChannelMoments& moments, Inputs in, Outputs out) const {
    for (size_t i = 0; i + 1 < out.size(); ++i) {
      const Tensor& batch = i % 2 == 0 ? moments.mean : moments.variance;
      const double kept = i < 2 ? momentum_ : 0;
      for (int64_t k = 0; k < batch.size(); ++k)
        set_number(out[i + 1], k,
                   kept * number_at(in[3 + i % 2], k) + (1 - kept) * number_at(batch, k));
    }
  }

  ImageLayout layout_;
  float epsilon_;
  float momentum_;
  bool per_element_;
  bool training_;
  int statistic_count_;
};

}  // namespace

void add_batch_norm_ops(OpTable& table) {
  OpSpec spec = {.inputs = {5, 5}, .traits = kWidens | kInPlace};
  table.add<BatchNormalization>("troupe.ChannelsLastBatchNormalization", spec,
                                ImageLayout::kChannelsLast);
  spec.note = "Before opset 14, a node trains if it has more than one output.";
  table.add<BatchNormalization>("BatchNormalization", spec, ImageLayout::kPlanar);
}

}  // namespace troupe::core
