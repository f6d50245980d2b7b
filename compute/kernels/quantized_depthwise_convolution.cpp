// Bytes are widened to words, whose sums are requantised a span at a time.

#include "base/tensor.hpp"
#include "compute/kernels/quantized_convolution.hpp"
#include "compute/parallel.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "compute/kernels/quantized_depthwise_convolution.cpp"
#include <hwy/foreach_target.h>

#include "compute/kernels/byte_dots-inl.hpp"
#include "compute/kernels/depthwise_loops-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace troupe::core::HWY_NAMESPACE {
namespace {

template <bool kHasVnni>
struct ByteArithmetic {
  using Input = uint8_t;
  using Sum = int32_t;
  static constexpr int kWidestSlide = 5;

  // x86 multiplies the halves of words much faster than whole ones.
  template <class V>
  static constexpr bool kMultipliesHalves =
      byte_dots::kIsWideX86 && std::is_same_v<V, byte_dots::Words>;

  const QuantizedConvolution& convolution;
  int32_t zero;
  const int32_t* bias;
  int32_t* sums;  // of one span

  template <class D>
  HWY_INLINE hn::Vec<D> start(D d, int64_t channel) const {
    return hn::LoadU(d, bias + channel);
  }

  template <class D>
  HWY_INLINE auto reader(D d, int64_t, int64_t) const {
    return [d, zeros = hn::Set(d, zero)](const uint8_t* from) HWY_ATTR {
      return hn::Sub(hn::PromoteTo(d, hn::LoadU(hn::Rebind<uint8_t, D>(), from)), zeros);
    };
  }

  template <class D>
  HWY_INLINE hn::Vec<D> weight(D d, const int32_t* from) const {
    const auto words = hn::LoadU(d, from);
    return kMultipliesHalves<hn::Vec<D>> ? hn::And(words, hn::Set(d, UINT16_MAX)) : words;
  }

  template <class V>
  HWY_INLINE V multiply_add(V x, V weight, V sum) const {
    if constexpr (kMultipliesHalves<V>) {
#if HWY_TARGET <= HWY_AVX3
      if constexpr (!kHasVnni) return hn::Add(sum, V{_mm512_madd_epi16(x.raw, weight.raw)});
      asm("vpdpwssd %2, %1, %0" : "+v"(sum.raw) : "v"(x.raw), "v"(weight.raw));
#elif HWY_TARGET == HWY_AVX2
      if constexpr (!kHasVnni) return hn::Add(sum, V{_mm256_madd_epi16(x.raw, weight.raw)});
      asm("%{vex%} vpdpwssd %2, %1, %0" : "+x"(sum.raw) : "x"(x.raw), "x"(weight.raw));
#endif
      return sum;
    }
    return hn::Add(sum, hn::Mul(x, weight));
  }

  template <class D>
  HWY_INLINE void store(D d, hn::Vec<D> sum, int64_t, int64_t, int64_t offset) const {
    hn::StoreU(sum, d, sums + offset);
  }

  void finish(int64_t first, int64_t pixels) const {
    const int64_t channels = convolution.channels;
    requantize_sums({sums, channels}, pixels, channels, convolution.y.from(first / channels, 0));
  }

  int64_t group_size() const { return 1; }
  bool may_store_twice() const { return true; }
};

void convolve_byte_pixels(const QuantizedConvolution& convolution, const int32_t* filters,
                          Interval pixels) {
  Tensor sums(kInt32, {longest_depthwise_span(convolution.window.last()), convolution.channels});
  byte_dots::with_byte_dots([&]<class Dots>(Dots) HWY_ATTR {
    const ByteArithmetic<Dots::kHasInstruction && byte_dots::kIsWideX86> arithmetic = {
        convolution, convolution.x_zero, convolution.bias, sums.mutable_data<int32_t>()};
    DepthwiseLoops(arithmetic, convolution.window, convolution.channels)
        .convolve(convolution.x, filters, pixels);
  });
}

}  // namespace
}  // namespace troupe::core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace troupe::core {

HWY_EXPORT(convolve_byte_pixels);

void convolve_bytes_depthwise(const QuantizedConvolution& convolution, const int32_t* filters) {
  const double cost = 0.25 * convolution.channels * convolution.window.kernel_size();
  parallel_for(convolution.pixels(), cost, [&](int64_t begin, int64_t end) {
    HWY_DYNAMIC_DISPATCH(convolve_byte_pixels)(convolution, filters, {begin, end});
  });
}

}  // namespace troupe::core
#endif
