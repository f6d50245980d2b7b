// Each channel has a filter of its own, so a vector holds neighbouring channels of one pixel.

#include <algorithm>
#include <span>
#include <vector>

#include "base/error.hpp"
#include "compute/kernels/packed_convolution.hpp"
#include "compute/kernels/strided.hpp"
#include "compute/parallel.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "compute/kernels/depthwise_convolution.cpp"
#include <hwy/foreach_target.h>

#include "compute/kernels/simd_math-inl.hpp"
#include "compute/kernels/vector_steps-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace troupe::core::HWY_NAMESPACE {
namespace {

// A row of the input, and the row of the kernel that meets it.
struct DepthwiseRow {
  const float* x;
  const float* weights;
};

// Some neighbouring outputs of one row.
struct DepthwiseRun {
  std::span<const DepthwiseRow> rows;
  Interval outputs;
  int64_t first;  // where they begin in y
};

constexpr int kDepthwisePixels = 7;

void finish_depthwise_run(const PackedConvolution& convolution, const DepthwiseRun& run) {
  activate(convolution.activation,
           std::span(convolution.y + run.first, run.outputs.size() * convolution.channels));
}

// For the usual kernels. Each input is loaded once for all the outputs that it reaches. The last
// vector of channels overlaps the one before it, so a residual cannot be added in place.
template <int kTaps, int kStride>
void slide_depthwise(const PackedConvolution& convolution, const DepthwiseRun& run) {
  constexpr int kColumns = (kDepthwisePixels - 1) * kStride + kTaps;
  const hn::ScalableTag<float> d;
  using Vector = hn::Vec<decltype(d)>;
  const auto lanes = static_cast<int64_t>(hn::Lanes(d));
  const WindowAxis& axis = convolution.window.last();
  const int64_t channels = convolution.channels;
  const int64_t start = axis.position(run.outputs.begin, 0);
  const auto width = static_cast<uint64_t>(axis.input);
  const int64_t count = run.outputs.size();
  const Activation activation = convolution.activation;
  const float* const bias = convolution.bias;
  const ChannelScaling scaling = convolution.scaling;
  float* const y = convolution.y + run.first;

  for (int64_t next = 0; next < channels; next += lanes) {
    const int64_t channel = std::min(next, channels - lanes);
    Vector sums[kDepthwisePixels];
    const Vector initial = bias != nullptr ? hn::LoadU(d, bias + channel) : hn::Zero(d);
    TROUPE_UNROLLED(i, kDepthwisePixels) sums[i] = initial;
    for (const DepthwiseRow& row : run.rows) {
      Vector weights[kTaps];
      TROUPE_UNROLLED(tap, kTaps)
      weights[tap] = hn::LoadU(d, row.weights + tap * channels + channel);
      TROUPE_UNROLLED(column, kColumns) {
        if (static_cast<uint64_t>(start + column) >= width) continue;
        const Vector x = hn::LoadU(d, row.x + ((start + column) * channels + channel));
        TROUPE_UNROLLED(i, kDepthwisePixels) {
          const int tap = column - i * kStride;
          if (tap >= 0 && tap < kTaps) sums[i] = hn::MulAdd(x, weights[tap], sums[i]);
        }
      }
    }
    if (scaling.factors != nullptr || scaling.shifts != nullptr) {
      TROUPE_UNROLLED(i, kDepthwisePixels) sums[i] = simd::scaled(sums[i], scaling, channel);
    }
    TROUPE_UNROLLED(i, kDepthwisePixels) {
      if (activation == Activation::kRelu) sums[i] = simd::relu(sums[i]);
      if (activation == Activation::kRelu6) sums[i] = simd::relu6(sums[i]);
      if (i < count) hn::StoreU(sums[i], d, y + i * channels + channel);
    }
  }
  if (activation != Activation::kRelu && activation != Activation::kRelu6)
    finish_depthwise_run(convolution, run);
}

// For any kernel: outputs that use the same taps share their loads of weights.
template <int kPixels>
void sum_depthwise(const PackedConvolution& convolution, const DepthwiseRun& run, int64_t out) {
  const WindowAxis& axis = convolution.window.last();
  const Interval taps = axis.taps_inside(out);
  const int64_t channels = convolution.channels;
  const int64_t first = run.first + (out - run.outputs.begin) * channels;
  const int64_t start = axis.position(out, taps.begin) * channels;
  const int64_t tap_step = axis.dilation * channels;
  const int64_t pixel_step = axis.stride * channels;
  const float* const bias = convolution.bias;
  const ChannelScaling scaling = convolution.scaling;
  const float* const residual = convolution.residual;
  float* const y = convolution.y;
  in_vector_steps<float>(channels, [&](auto d, int64_t channel) HWY_ATTR {
    hn::Vec<decltype(d)> sums[kPixels];
    const auto initial = bias != nullptr ? hn::LoadU(d, bias + channel) : hn::Zero(d);
    TROUPE_UNROLLED(i, kPixels) sums[i] = initial;
    for (const DepthwiseRow& row : run.rows) {
      int64_t at = start + channel;
      for (int64_t tap = taps.begin; tap < taps.end; ++tap, at += tap_step) {
        const auto weight = hn::LoadU(d, row.weights + tap * channels + channel);
        TROUPE_UNROLLED(i, kPixels) {
          sums[i] = hn::MulAdd(hn::LoadU(d, row.x + at + i * pixel_step), weight, sums[i]);
        }
      }
    }
    TROUPE_UNROLLED(i, kPixels) {
      const int64_t at = first + i * channels + channel;
      sums[i] = simd::scaled(sums[i], scaling, channel);
      if (residual != nullptr) sums[i] = hn::Add(sums[i], hn::LoadU(d, residual + at));
      hn::StoreU(sums[i], d, y + at);
    }
  });
}

void sum_depthwise_run(const PackedConvolution& convolution, const DepthwiseRun& run) {
  const Interval interior = convolution.window.last().interior();
  if (run.outputs.size() == kDepthwisePixels && run.outputs.begin >= interior.begin &&
      run.outputs.end <= interior.end) {
    sum_depthwise<kDepthwisePixels>(convolution, run, run.outputs.begin);
  } else {
    for (int64_t out = run.outputs.begin; out < run.outputs.end; ++out)
      sum_depthwise<1>(convolution, run, out);
  }
  finish_depthwise_run(convolution, run);
}

decltype(&sum_depthwise_run) depthwise_loop(const PackedConvolution& convolution) {
  const WindowAxis& axis = convolution.window.last();
  const auto lanes = static_cast<int64_t>(hn::Lanes(hn::ScalableTag<float>()));
  if (convolution.channels < lanes || convolution.residual != nullptr || axis.dilation > 1 ||
      axis.stride > 2)
    return sum_depthwise_run;
  if (axis.kernel == 3) return axis.stride == 1 ? slide_depthwise<3, 1> : slide_depthwise<3, 2>;
  if (axis.kernel == 5) return axis.stride == 1 ? slide_depthwise<5, 1> : slide_depthwise<5, 2>;
  return axis.kernel == 7 && axis.stride == 1 ? slide_depthwise<7, 1> : sum_depthwise_run;
}

void convolve_depthwise_pixels(const PackedConvolution& convolution, Interval pixels) {
  const Window& window = convolution.window;
  const WindowAxis& axis = window.last();
  const int64_t channels = convolution.channels;
  const int64_t rows_of_image = window.output_size() / axis.output;
  const auto loop = depthwise_loop(convolution);
  std::vector<DepthwiseRow> rows;
  window.for_each_output_row(pixels, [&](int64_t row, Interval part) {
    const float* image = convolution.x + row / rows_of_image * window.input_size() * channels;
    rows.clear();
    window.for_each_input_row(row % rows_of_image, [&](int64_t input_row, int64_t kernel_row) {
      rows.push_back({image + input_row * axis.input * channels,
                      convolution.packed + kernel_row * axis.kernel * channels});
    });
    for (int64_t out = part.begin; out < part.end; out += kDepthwisePixels)
      loop(convolution, {.rows = rows,
                         .outputs = {out, std::min(out + kDepthwisePixels, part.end)},
                         .first = (row * axis.output + out) * channels});
  });
}

}  // namespace
}  // namespace troupe::core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace troupe::core {
namespace {

HWY_EXPORT(convolve_depthwise_pixels);

class DepthwiseMethod final : public ConvolutionMethod {
 public:
  Shape packed_shape(const Shape& filters, int64_t groups) const override {
    if (filters[0] != groups || filters[1] != 1)
      throw ModelError("the filters {} in {} groups are not depthwise", filters, groups);
    return {filters.product(2, filters.rank()), groups};
  }

  void pack(const Tensor& filters, int64_t groups, Tensor& packed) const override {
    transpose(filters.reshaped({groups, filters.size() / groups}), {1, 0}, packed);
  }

  void run(const PackedConvolution& convolution) const override {
    const double cost = 0.25 * convolution.channels * convolution.window.kernel_size();
    parallel_for(convolution.pixels(), cost, [&](int64_t begin, int64_t end) {
      HWY_DYNAMIC_DISPATCH(convolve_depthwise_pixels)(convolution, {begin, end});
    });
  }
};

}  // namespace

const ConvolutionMethod& depthwise_method() {
  static const DepthwiseMethod method;
  return method;
}

}  // namespace troupe::core
#endif
