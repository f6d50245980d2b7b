// Float32 convolutions that are depthwise, or have small groups.

#include <bit>
#include <span>

#include "base/error.hpp"
#include "compute/kernels/packed_convolution.hpp"
#include "compute/kernels/strided.hpp"
#include "compute/parallel.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "compute/kernels/depthwise_convolution.cpp"
#include <hwy/foreach_target.h>

#include "compute/kernels/depthwise_loops-inl.hpp"
#include "compute/kernels/simd_math-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace troupe::core::HWY_NAMESPACE {
namespace {

struct FloatArithmetic {
  static constexpr int kWidestSlide = 7;

  int64_t channels;
  const float* bias;
  ChannelScaling scaling;
  const float* residual;
  Activation activation;
  float* y;

  template <class D>
  HWY_INLINE hn::Vec<D> start(D d, int64_t channel) const {
    return bias != nullptr ? hn::LoadU(d, bias + channel) : hn::Zero(d);
  }

  template <class D>
  HWY_INLINE auto reader(D d, int64_t, int64_t) const {
    return [d](const float* from) HWY_ATTR { return hn::LoadU(d, from); };
  }

  template <class D>
  HWY_INLINE void store(D d, hn::Vec<D> sum, int64_t channel, int64_t at) const {
    sum = simd::scaled(sum, scaling, channel);
    if (residual != nullptr) sum = hn::Add(sum, hn::LoadU(d, residual + at));
    if (activation == Activation::kRelu) sum = simd::relu(sum);
    if (activation == Activation::kRelu6) sum = simd::relu6(sum);
    hn::StoreU(sum, d, y + at);
  }

  void finish(int64_t first, int64_t pixels) const {
    if (activation != Activation::kRelu && activation != Activation::kRelu6)
      activate(activation, std::span(y + first, pixels * channels));
  }

  // The residual may be y itself.
  bool may_store_twice() const { return residual == nullptr; }
  int64_t group_size() const { return 1; }
};

struct GroupArithmetic : FloatArithmetic {
  static constexpr int kWidestSlide = 3;

  int32_t members;  // a power of two

  // Each lane gets that member of its own group, which may span several vectors.
  template <class D>
  HWY_INLINE auto reader(D d, int64_t channel, int64_t member) const {
    const hn::RebindToSigned<D> words;
    const auto lanes = static_cast<int32_t>(hn::Lanes(d));
    const int64_t offset = (member & -lanes) - (channel & (members - 1));
    const auto groups = hn::And(hn::Iota(words, 0), hn::Set(words, -members));
    const auto sources =
        hn::IndicesFromVec(d, hn::Add(groups, hn::Set(words, member & (lanes - 1))));
    return [=](const float* from)
               HWY_ATTR { return hn::TableLookupLanes(hn::LoadU(d, from + offset), sources); };
  }

  int64_t group_size() const { return members; }
};

void convolve_depthwise_pixels(const PackedConvolution& convolution, Interval pixels) {
  const FloatArithmetic arithmetic = {convolution.channels,   convolution.bias,
                                      convolution.scaling,    convolution.residual,
                                      convolution.activation, convolution.y};
  const auto convolve = [&](const auto& chosen) HWY_ATTR {
    DepthwiseLoops(chosen, convolution.window, convolution.channels)
        .convolve(convolution.x, convolution.packed, pixels);
  };
  const auto members = static_cast<int32_t>(convolution.channels / convolution.groups);
  if (members == 1) return convolve(arithmetic);
  convolve(GroupArithmetic{arithmetic, members});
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
    if (!suits_depthwise_method(filters, groups))
      throw ModelError("the filters {} in {} groups are not depthwise", filters, groups);
    return {filters.product(1, filters.rank()), filters[0]};
  }

  void pack(const Tensor& filters, int64_t, Tensor& packed) const override {
    const int64_t kernel_rows = filters.shape().product(2, filters.rank() - 1);
    transpose(filters.reshaped({filters.dim(0), filters.dim(1), kernel_rows, filters.dim(-1)}),
              {2, 1, 3, 0}, packed);
  }

  void run(const PackedConvolution& convolution) const override {
    const double cost = 0.25 * convolution.channels * convolution.channels / convolution.groups *
                        convolution.window.kernel_size();
    parallel_for(convolution.pixels(), cost, [&](int64_t begin, int64_t end) {
      HWY_DYNAMIC_DISPATCH(convolve_depthwise_pixels)(convolution, {begin, end});
    });
  }
};

}  // namespace

bool suits_depthwise_method(const Shape& filters, int64_t groups) {
  constexpr int64_t kLargestGroup = 16;
  return filters[1] <= kLargestGroup && std::has_single_bit(static_cast<uint64_t>(filters[1])) &&
         filters[0] == groups * filters[1];
}

const ConvolutionMethod& depthwise_method() {
  static const DepthwiseMethod method;
  return method;
}

}  // namespace troupe::core
#endif
