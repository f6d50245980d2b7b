// Functions of float32 vectors, within a few ulp; the GELUs within that or 1e-7. NaN gives NaN.
// The polynomials are weighted minimax fits. Include this after hwy/foreach_target.h.

#if defined(TROUPE_SIMD_MATH_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TROUPE_SIMD_MATH_INL
#undef TROUPE_SIMD_MATH_INL
#else
#define TROUPE_SIMD_MATH_INL
#endif

#include <algorithm>
#include <cstddef>
#include <limits>

#include <hwy/highway.h>

#include "compute/kernels/activation.hpp"
#include "compute/kernels/channel_scaling.hpp"
#include "compute/kernels/rows.hpp"

HWY_BEFORE_NAMESPACE();
namespace troupe::core::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

namespace simd {

// The first `count` elements, which are at most a vector's, and then zeros.
template <class D>
HWY_INLINE hn::Vec<D> load_first(D d, const hn::TFromD<D>* from, size_t count) {
#if HWY_MEM_OPS_MIGHT_FAULT
  HWY_ALIGN hn::TFromD<D> padded[hn::MaxLanes(D())] = {};
  std::copy_n(from, count, padded);
  return hn::Load(d, padded);
#else
  return hn::MaskedLoad(hn::FirstN(d, count), d, from);
#endif
}

template <class D>
HWY_INLINE void store_first(hn::Vec<D> v, D d, hn::TFromD<D>* to, size_t count) {
#if HWY_MEM_OPS_MIGHT_FAULT
  HWY_ALIGN hn::TFromD<D> padded[hn::MaxLanes(D())];
  hn::Store(v, d, padded);
  std::copy_n(padded, count, to);
#else
  hn::BlendedStore(v, hn::FirstN(d, count), d, to);
#endif
}

template <class V>
HWY_INLINE V splat(V, float value) {
  return hn::Set(hn::DFromV<V>(), value);
}

// The coefficient of the highest power comes first.
template <class V, class... Lower>
HWY_INLINE V polynomial(V x, float highest, Lower... lower) {
  V sum = splat(x, highest);
  ((sum = hn::MulAdd(sum, x, splat(x, lower))), ...);
  return sum;
}

// Below these, exp() is subnormal, and rounds to zero.
inline constexpr float kLogOfLeastNormal = -87.33F;
inline constexpr float kLogOfZero = -103.97208F;

// exp(x) * 2^kLift, where that is a normal number; elsewhere it means nothing.
template <int kLift, class V>
HWY_INLINE V unchecked_exp(V x) {
  constexpr float kLog2E = 1.44269504F;
  constexpr float kLn2High = 0.693359375F;
  constexpr float kLn2Low = -2.12194440e-4F;
  // A sum with this has the nearest integer, plus the lift, in its low bits.
  constexpr float kRounder = 0x1.8p23F + kLift;
  constexpr int kMantissaBits = 23;
  const hn::DFromV<V> d;
  const hn::RebindToUnsigned<decltype(d)> bits;

  const V shifted = hn::MulAdd(x, splat(x, kLog2E), splat(x, kRounder));
  const V n = hn::Sub(shifted, splat(x, kRounder));
  const V rest = hn::NegMulAdd(n, splat(x, kLn2Low), hn::NegMulAdd(n, splat(x, kLn2High), x));
  const V power = polynomial(rest, 0.00138144533F, 0.00836880226F, 0.0416683964F, 0.166665196F,
                             0.49999994F, 1.0F, 1.0F);
  const auto exponent = hn::ShiftLeft<kMantissaBits>(hn::BitCast(bits, shifted));
  return hn::BitCast(d, hn::Add(hn::BitCast(bits, power), exponent));
}

// Subnormal numbers stall the processor. This gives zero for them, so it is for sums that would
// swallow them anyway.
template <class V>
HWY_INLINE V flushed_exp(V x) {
  constexpr float kHighest = 88.72283F;
  const V infinity_or_nan = hn::Add(x, splat(x, std::numeric_limits<float>::infinity()));
  const V result =
      hn::IfThenElse(hn::Le(x, splat(x, kHighest)), unchecked_exp<0>(x), infinity_or_nan);
  return hn::IfThenZeroElse(hn::Lt(x, splat(x, kLogOfLeastNormal)), result);
}

// exp(x) * kExponentialLift, for x <= 0. It is never subnormal, and zero only where exp(x) is.
template <class V>
HWY_INLINE V lifted_exp(V x) {
  const V result =
      hn::IfThenElse(hn::Eq(x, x), unchecked_exp<hwy::FloorLog2(kExponentialLift)>(x), x);
  return hn::IfThenZeroElse(hn::Le(x, splat(x, kLogOfZero)), result);
}

template <class V>
HWY_INLINE V exp(V x) {
  const auto is_small = hn::Lt(x, splat(x, kLogOfLeastNormal));
  if (HWY_LIKELY(hn::AllFalse(hn::DFromV<V>(), is_small))) return flushed_exp(x);
  const V small = hn::Mul(lifted_exp(x), splat(x, 1.0F / kExponentialLift));
  return hn::IfThenElse(is_small, small, flushed_exp(x));
}

// erfc(x / sqrt(2)), for x >= 0: the share of a normal distribution beyond x deviations.
template <class V>
HWY_INLINE V normal_tails(V x) {
  return flushed_exp(hn::Mul(
      x, polynomial(x, -1.78258256e-06F, 2.53430189e-05F, -0.000120926219F, -0.000111715854F,
                    0.00491424324F, -0.0363976955F, -0.318296343F, -0.797885537F)));
}

template <class V>
HWY_INLINE V erf(V x) {
  constexpr float kEndOfSeries = 0.875F;
  constexpr float kSqrt2 = 1.41421356F;
  const V size = hn::Abs(x);
  const V series = polynomial(hn::Mul(x, x), -0.000620317413F, 0.0050321673F, -0.0267914552F,
                              0.112824552F, -0.376125515F, 0.128379151F);
  const V far = hn::Sub(splat(x, 1), normal_tails(hn::Mul(size, splat(x, kSqrt2))));
  return hn::IfThenElse(hn::Lt(size, splat(x, kEndOfSeries)), hn::MulAdd(series, x, x),
                        hn::CopySignToAbs(far, x));
}

template <class V>
HWY_INLINE V tanh(V x) {
  constexpr float kEndOfSeries = 0.625F;
  const V size = hn::Abs(x);
  const V square = hn::Mul(x, x);
  const V series = polynomial(square, -0.00570488209F, 0.0206389967F, -0.0537396893F, 0.133314416F,
                              -0.333332807F);
  const V gap = hn::Div(splat(x, 2), hn::Add(flushed_exp(hn::Add(size, size)), splat(x, 1)));
  return hn::CopySignToAbs(
      hn::IfThenElse(hn::Lt(size, splat(x, kEndOfSeries)),
                     hn::MulAdd(hn::Mul(series, square), size, size), hn::Sub(splat(x, 1), gap)),
      x);
}

// factor * sigmoid(x). As 1 / (1 + exp(-x)), it would overflow on the way to the least results.
template <class V>
HWY_INLINE V times_sigmoid(V factor, V x) {
  constexpr float kOneBeyond = 20;
  const V power = simd::exp(
      hn::Neg(hn::Abs(hn::IfThenElse(hn::Gt(x, splat(x, kOneBeyond)), splat(x, kOneBeyond), x))));
  const V numerator = hn::IfThenElse(hn::Lt(x, splat(x, 0)), hn::Mul(factor, power), factor);
  return hn::Div(numerator, hn::Add(splat(x, 1), power));
}

template <class V>
HWY_INLINE V sigmoid(V x) {
  return times_sigmoid(splat(x, 1), x);
}

template <class V>
HWY_INLINE V silu(V x) {
  return times_sigmoid(x, x);
}

template <class V>
HWY_INLINE V relu(V x) {
  return hn::IfThenZeroElse(hn::Lt(x, splat(x, 0)), x);
}

template <class V>
HWY_INLINE V relu6(V x) {
  return hn::IfThenElse(hn::Gt(x, splat(x, 6)), splat(x, 6), relu(x));
}

template <class V>
HWY_INLINE V hard_swish(V x) {
  const V share = relu(hn::MulAdd(x, splat(x, 1.0F / 6), splat(x, 0.5F)));
  return hn::Mul(x, hn::Min(share, splat(x, 1)));
}

// The compiler would fuse a plain product with the sum after it, and skip its rounding.
template <class V>
HWY_INLINE V rounded_product(V a, V b) {
  return hn::MulAdd(a, b, splat(a, -0.0F));
}

template <class V>
HWY_INLINE V scaled(V x, const ChannelScaling& scaling, int64_t channel) {
  const hn::DFromV<V> d;
  if (scaling.factors != nullptr) x = rounded_product(x, hn::LoadU(d, scaling.factors + channel));
  return scaling.shifts != nullptr ? hn::Add(x, hn::LoadU(d, scaling.shifts + channel)) : x;
}

template <class V>
HWY_INLINE V gelu(V x) {
  constexpr float kNoTailBeyond = 16;
  const V size = hn::Min(hn::Abs(x), splat(x, kNoTailBeyond));
  // Minus infinity meets a tail of zero, and gives NaN as the formula does.
  const V half = hn::Mul(hn::Min(x, hn::Neg(size)), splat(x, 0.5F));
  return hn::MulAdd(half, normal_tails(size), relu(x));
}

// (1 + tanh(u)) / 2 is sigmoid(2 u).
template <class V>
HWY_INLINE V gelu_tanh(V x) {
  constexpr float kLinear = 2 * 0.797884561F;  // the root of 2 / pi
  constexpr float kCubic = kLinear * 0.044715F;
  return times_sigmoid(x, hn::Mul(x, polynomial(hn::Mul(x, x), kCubic, kLinear)));
}

// Every function is inlined here, so call this from few places, or with a constant kind.
template <class V>
HWY_INLINE V activate(Activation kind, V x) {
  switch (kind) {
    case Activation::kNone:
      break;
    case Activation::kRelu:
      return relu(x);
    case Activation::kGelu:
      return gelu(x);
    case Activation::kGeluTanh:
      return gelu_tanh(x);
    case Activation::kSilu:
      return silu(x);
    case Activation::kSigmoid:
      return sigmoid(x);
    case Activation::kTanh:
      return simd::tanh(x);
    case Activation::kRelu6:
      return relu6(x);
    case Activation::kHardSwish:
      return hard_swish(x);
  }
  return x;
}

}  // namespace simd
}  // namespace troupe::core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
