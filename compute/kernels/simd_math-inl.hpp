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

// The same two, for where a whole vector is usual.
template <class D>
HWY_INLINE hn::Vec<D> load_some(D d, const hn::TFromD<D>* from, size_t count) {
  return count == hn::Lanes(d) ? hn::LoadU(d, from) : load_first(d, from, count);
}

template <class D>
HWY_INLINE void store_some(hn::Vec<D> v, D d, hn::TFromD<D>* to, size_t count) {
  if (count == hn::Lanes(d))
    hn::StoreU(v, d, to);
  else
    store_first(v, d, to, count);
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

// The logarithm of erfc(x / sqrt(2)), for x >= 0: of the share of a normal distribution beyond x
// deviations.
template <class V>
HWY_INLINE V log_of_normal_tails(V x) {
  return hn::Mul(
      x, polynomial(x, -1.78258256e-06F, 2.53430189e-05F, -0.000120926219F, -0.000111715854F,
                    0.00491424324F, -0.0363976955F, -0.318296343F, -0.797885537F));
}

template <class V>
HWY_INLINE V erf(V x) {
  constexpr float kEndOfSeries = 0.875F;
  constexpr float kSqrt2 = 1.41421356F;
  const V size = hn::Abs(x);
  const V series = polynomial(hn::Mul(x, x), -0.000620317413F, 0.0050321673F, -0.0267914552F,
                              0.112824552F, -0.376125515F, 0.128379151F);
  const V far =
      hn::Sub(splat(x, 1), flushed_exp(log_of_normal_tails(hn::Mul(size, splat(x, kSqrt2)))));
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

// factor * sigmoid(x). The plain formula would overflow on the way to the least results.
template <class V>
HWY_INLINE V times_sigmoid(V factor, V x) {
  constexpr float kPlainWithin = 80;
  constexpr float kOneBeyond = 20;
  const auto is_plain = hn::Le(hn::Abs(x), splat(x, kPlainWithin));
  const V plain = hn::Div(factor, hn::Add(splat(x, 1), unchecked_exp<0>(hn::Neg(x))));
  if (HWY_LIKELY(hn::AllTrue(hn::DFromV<V>(), is_plain))) return plain;
  const V power = simd::exp(
      hn::Neg(hn::Abs(hn::IfThenElse(hn::Gt(x, splat(x, kOneBeyond)), splat(x, kOneBeyond), x))));
  const V numerator = hn::IfThenElse(hn::Lt(x, splat(x, 0)), hn::Mul(factor, power), factor);
  return hn::IfThenElse(is_plain, plain, hn::Div(numerator, hn::Add(splat(x, 1), power)));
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

// GELU by a polynomial for each of sixteen pieces of the normal distribution's tail. That is twice
// as fast where one shuffle picks each lane's coefficient.
template <class V>
HWY_INLINE V piecewise_gelu(V x) {
  constexpr int kPieces = 16;
  constexpr float kPiecesInUnit = 2.5625F;
  constexpr float kRounder = 0x1.8p23F;
  // In the distance from a piece's middle, with the highest power first. The last piece is zero.
  static constexpr float kCoefficients[6][kPieces] = {
      {-8.79584259e-05F, -5.84436639e-05F, 6.05209743e-06F, 5.02171097e-05F, 5.02820658e-05F,
       2.40234349e-05F, -1.48953674e-07F, -9.91875459e-06F, -9.06597688e-06F, -5.13111763e-06F,
       -2.1474234e-06F, -7.05232765e-07F, -1.86958204e-07F, -4.06581115e-08F, -7.32786054e-09F, 0},
      {-1.72899706e-06F, -0.000393449795F, -0.000526592601F, -0.00036922135F, -0.000101407F,
       8.86725975e-05F, 0.000143432771F, 0.000112431044F, 6.23201413e-05F, 2.67294963e-05F,
       9.2084947e-06F, 2.59853346e-06F, 6.07736979e-07F, 1.18712279e-07F, 1.9471452e-08F, 0},
      {0.00395205105F, 0.0031041191F, 0.00113893498F, -0.000737947877F, -0.00167879148F,
       -0.0016531616F, -0.00114232989F, -0.000612008909F, -0.000264343311F, -9.38810263e-05F,
       -2.77311156e-05F, -6.8630743e-06F, -1.43021168e-06F, -2.51861849e-07F, -3.7579813e-08F, 0},
      {-6.2924137e-08F, 0.0109851463F, 0.017483633F, 0.0179218072F, 0.0140230041F, 0.00883347075F,
       0.00458722655F, 0.00198878977F, 0.000725309597F, 0.000223596522F, 5.84592563e-05F,
       1.29931032e-05F, 2.4592257e-06F, 3.96899566e-07F, 5.467653e-08F, 0},
      {-0.155684784F, -0.144270241F, -0.114807039F, -0.0784551427F, -0.0460400209F, -0.0232012141F,
       -0.0100403093F, -0.00373116625F, -0.00119070266F, -0.000326304667F, -7.67899983e-05F,
       -1.55184207e-05F, -2.69309749e-06F, -4.01345773e-07F, -5.13626865e-08F, 0},
      {0.5F, 0.348178118F, 0.217551902F, 0.12085332F, 0.059264753F, 0.0255154669F, 0.00960415322F,
       0.00315035414F, 0.00089828379F, 0.000222211092F, 4.76142923e-05F, 8.82642053e-06F,
       1.41405906e-06F, 1.95625915e-07F, 2.33541648e-08F, 0}};
  const hn::DFromV<V> d;
  const hn::RebindToSigned<decltype(d)> words;
  const V size = hn::Min(hn::Abs(x), splat(x, (kPieces - 1) / kPiecesInUnit));
  const V shifted = hn::MulAdd(size, splat(x, kPiecesInUnit), splat(x, kRounder));
  const V rest = hn::MulSub(size, splat(x, kPiecesInUnit), hn::Sub(shifted, splat(x, kRounder)));
  const auto piece =
      hn::IndicesFromVec(d, hn::And(hn::BitCast(words, shifted), hn::Set(words, kPieces - 1)));
  V tail = hn::TableLookupLanes(hn::LoadU(d, kCoefficients[0]), piece);
#pragma GCC unroll 8
  for (size_t power = 1; power < std::size(kCoefficients); ++power)
    tail = hn::MulAdd(tail, rest, hn::TableLookupLanes(hn::LoadU(d, kCoefficients[power]), piece));
  return hn::MulAdd(hn::Min(x, hn::Neg(size)), tail, relu(x));
}

template <class V>
HWY_INLINE V gelu(V x) {
  if constexpr (hn::MaxLanes(hn::DFromV<V>()) == 16) return piecewise_gelu(x);
  constexpr float kNoTailBeyond = 16;
  const V size = hn::Min(hn::Abs(x), splat(x, kNoTailBeyond));
  // Minus infinity meets a tail of zero, and gives NaN as the formula does.
  const V half = hn::Mul(hn::Min(x, hn::Neg(size)), splat(x, 0.5F));
  const V exponent = log_of_normal_tails(size);
  const V tails =
      hn::IfThenElseZero(hn::Ge(exponent, splat(x, kLogOfLeastNormal)), unchecked_exp<0>(exponent));
  return hn::MulAdd(half, tails, relu(x));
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
    case Activation::kHardSwishByDivision:
      return hn::Div(hn::Mul(x, relu6(hn::Add(x, splat(x, 3)))), splat(x, 6));
  }
  return x;
}

}  // namespace simd
}  // namespace troupe::core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
