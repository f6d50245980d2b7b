// InstanceNormalization of a channels-last image, between packed convolutions.

#include <algorithm>
#include <cmath>
#include <vector>

#include "base/rounding.hpp"
#include "compute/kernels/strips.hpp"
#include "compute/op_table.hpp"
#include "compute/ops/checks.hpp"
#include "compute/parallel.hpp"

namespace troupe::core {
namespace {

// Each block of pixels has its own sums, which meet in double precision.
constexpr int64_t kPixelsSummedAtOnce = 64;

// The mean over the pixels of what add(pixel, sums) adds for each channel.
std::vector<float> channel_means(const Tensor& image, FunctionRef<void(const float*, float*)> add) {
  const int64_t pixels = image.dim(0);
  const int64_t channels = image.dim(1);
  const int64_t blocks = divide_up(pixels, kPixelsSummedAtOnce);
  Tensor sums = Tensor::zeros(kFloat32, {blocks, channels});
  parallel_for(blocks, 1.0 * kPixelsSummedAtOnce * channels, [&](int64_t begin, int64_t end) {
    const int64_t last = std::min(end * kPixelsSummedAtOnce, pixels);
    for (int64_t pixel = begin * kPixelsSummedAtOnce; pixel < last; ++pixel)
      add(image.data<float>() + pixel * channels,
          sums.mutable_data<float>() + pixel / kPixelsSummedAtOnce * channels);
  });
  std::vector<double> means(channels);
  for (int64_t block = 0; block < blocks; ++block)
    for (int64_t channel = 0; channel < channels; ++channel)
      means[channel] += sums.data<float>()[block * channels + channel];
  for (double& mean : means) mean /= pixels;
  return {means.begin(), means.end()};
}

class ChannelsLastInstanceNormalization final : public Op {
 public:
  explicit ChannelsLastInstanceNormalization(const Operation& operation)
      : epsilon_(operation.real("epsilon", 1e-5F)) {}

  Facts infer(InputFacts in) const override {
    require_type(in[0], "X", {kFloat32});
    require_float_inputs(in, {1, 2});
    const SymbolicShape& x = in[0].shape;
    if (!x.has_rank()) return {{kFloat32}};
    if (x.rank() < 3) throw ModelError("X {} is no image", x);
    require_shape(in[1], "scale", {x[-1]});
    require_shape(in[2], "B", {x[-1]});
    return {{kFloat32, x}};
  }

  void run(Inputs in, Outputs out) const override {
    const int64_t channels = in[0].dim(-1);
    const int64_t size = in[0].size() / in[0].dim(0);
    for (int64_t first = 0; first < in[0].size(); first += size)
      normalize(in[0].view(first, {size / channels, channels}), in[1].data<float>(),
                in[2].data<float>(), out[0].mutable_data<float>() + first);
  }

 private:
  void normalize(const Tensor& image, const float* scales, const float* shifts, float* y) const {
    const StripLoops<float> loops = strip_loops<float>();
    const int64_t channels = image.dim(1);
    const std::vector<float> means =
        channel_means(image, [&](const float* x, float* sums) { loops.add(x, sums, {channels}); });
    std::vector<float> factors = channel_means(image, [&](const float* x, float* sums) {
      loops.add_deviations(x, means.data(), sums, channels);
    });
    for (int64_t i = 0; i < channels; ++i)
      factors[i] = scales[i] / std::sqrt(factors[i] + epsilon_);
    parallel_for(image.dim(0), channels, [&](int64_t begin, int64_t end) {
      for (int64_t at = begin * channels; at < end * channels; at += channels)
        loops.scale_each(image.data<float>() + at, means.data(), factors.data(), shifts, y + at,
                         channels);
    });
  }

  float epsilon_;
};

}  // namespace

void add_instance_norm_ops(OpTable& table) {
  table.add<ChannelsLastInstanceNormalization>("troupe.ChannelsLastInstanceNormalization",
                                               {.inputs = {3, 3}, .traits = kInPlace});
}

}  // namespace troupe::core
