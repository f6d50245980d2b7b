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
#include <hwy/highway.h>

#include "compute/kernels/vector_steps-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace troupe::core::HWY_NAMESPACE {
namespace {

// A row of the input, and the row of the kernel that meets it.
struct DepthwiseRow {
  const float* x;
  const float* weights;
};

// Neighbouring outputs that use the same taps share their loads of weights. `first` is where
// output `out` lies in y.
template <int kPixels>
void sum_depthwise(const PackedConvolution& convolution, std::span<const DepthwiseRow> rows,
                   int64_t out, Interval taps, int64_t first) {
  const WindowAxis& axis = convolution.window.last();
  const int64_t channels = convolution.channels;
  const int64_t start = axis.position(out, taps.begin) * channels;
  const int64_t tap_step = axis.dilation * channels;
  const int64_t pixel_step = axis.stride * channels;
  const float* const bias = convolution.bias;
  const float* const residual = convolution.residual;
  float* const y = convolution.y;
  in_vector_steps<float>(channels, [&](auto d, int64_t channel) HWY_ATTR {
    hn::Vec<decltype(d)> sums[kPixels];
    TROUPE_UNROLLED(i, kPixels) sums[i] = bias != nullptr ? hn::LoadU(d, bias + channel) : hn::Zero(d);
    for (const DepthwiseRow& row : rows) {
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
      if (residual != nullptr) sums[i] = hn::Add(sums[i], hn::LoadU(d, residual + at));
      hn::StoreU(sums[i], d, y + at);
    }
  });
}

void convolve_depthwise_pixels(const PackedConvolution& convolution, Interval pixels) {
  constexpr int kTogether = 5;
  const Window& window = convolution.window;
  const WindowAxis& axis = window.last();
  const int64_t channels = convolution.channels;
  const int64_t rows_of_image = window.output_size() / axis.output;
  const Interval interior = axis.interior();
  std::vector<DepthwiseRow> rows;
  window.for_each_output_row(pixels, [&](int64_t row, Interval part) {
    const float* image = convolution.x + row / rows_of_image * window.input_size() * channels;
    rows.clear();
    window.for_each_input_row(row % rows_of_image, [&](int64_t input_row, int64_t kernel_row) {
      rows.push_back({image + input_row * axis.input * channels,
                      convolution.packed + kernel_row * axis.kernel * channels});
    });
    for (int64_t out = part.begin; out < part.end;) {
      const int64_t first = (row * axis.output + out) * channels;
      const bool is_inside = out >= interior.begin && out + kTogether <= std::min(interior.end, part.end);
      const int64_t count = is_inside ? kTogether : 1;
      if (is_inside)
        sum_depthwise<kTogether>(convolution, rows, out, {0, axis.kernel}, first);
      else
        sum_depthwise<1>(convolution, rows, out, axis.taps_inside(out), first);
      if (convolution.activation != Activation::kNone)
        activate(convolution.activation, std::span(convolution.y + first, count * channels));
      out += count;
    }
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
