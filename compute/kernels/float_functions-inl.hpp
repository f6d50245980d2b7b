// The element-wise operators on vectors of float32. Include this after hwy/foreach_target.h.

#if defined(TROUPE_FLOAT_FUNCTIONS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TROUPE_FLOAT_FUNCTIONS_INL
#undef TROUPE_FLOAT_FUNCTIONS_INL
#else
#define TROUPE_FLOAT_FUNCTIONS_INL
#endif

#include <cmath>
#include <limits>

#include <hwy/contrib/math/math-inl.h>

#include "compute/kernels/simd_math-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace troupe::core::HWY_NAMESPACE::floats {

using Tag = hn::ScalableTag<float>;
using Floats = hn::Vec<Tag>;

inline constexpr float kInfinity = std::numeric_limits<float>::infinity();

// clang-format off
HWY_INLINE Floats all(float value) { return hn::Set(Tag(), value); }

HWY_INLINE Floats identity(Floats x) { return x; }
HWY_INLINE Floats add(Floats a, Floats b) { return hn::Add(a, b); }
HWY_INLINE Floats subtract(Floats a, Floats b) { return hn::Sub(a, b); }
HWY_INLINE Floats multiply(Floats a, Floats b) { return hn::Mul(a, b); }
HWY_INLINE Floats divide(Floats a, Floats b) { return hn::Div(a, b); }
HWY_INLINE Floats negate(Floats x) { return hn::Neg(x); }
HWY_INLINE Floats absolute(Floats x) { return hn::Abs(x); }
HWY_INLINE Floats square(Floats x) { return hn::Mul(x, x); }
HWY_INLINE Floats cube(Floats x) { return hn::Mul(square(x), x); }
HWY_INLINE Floats reciprocal(Floats x) { return hn::Div(all(1), x); }
HWY_INLINE Floats root(Floats x) { return hn::Sqrt(x); }
HWY_INLINE Floats floor(Floats x) { return hn::CopySign(hn::Floor(x), x); }
HWY_INLINE Floats ceil(Floats x) { return hn::CopySign(hn::Ceil(x), x); }
HWY_INLINE Floats asin(Floats x) { return hn::Asin(Tag(), x); }
HWY_INLINE Floats acos(Floats x) { return hn::Acos(Tag(), x); }
HWY_INLINE Floats atan(Floats x) { return hn::Atan(Tag(), x); }
// clang-format on

// To the nearest, ties to even: from 2^23 on, floats are whole numbers.
HWY_INLINE Floats round(Floats x) {
  const Floats whole = all(0x1p23F);
  const Floats rounded = hn::Sub(hn::Add(hn::Abs(x), whole), whole);
  return hn::IfThenElse(hn::Lt(hn::Abs(x), whole), hn::CopySignToAbs(rounded, x), x);
}

// Unlike Highway's, these two give NaN if either operand is.
HWY_INLINE Floats maximum(Floats a, Floats b) {
  return hn::IfThenElse(hn::Or(hn::Gt(a, b), hn::IsNaN(a)), a, b);
}

HWY_INLINE Floats minimum(Floats a, Floats b) {
  return hn::IfThenElse(hn::Or(hn::Lt(a, b), hn::IsNaN(a)), a, b);
}

HWY_INLINE Floats clip(Floats x, Floats least, Floats most) {
  const Floats raised = hn::IfThenElse(hn::Lt(x, least), least, x);
  return hn::IfThenElse(hn::Gt(raised, most), most, raised);
}

HWY_INLINE Floats sign(Floats x) {
  return hn::IfThenElse(hn::Gt(hn::Abs(x), all(0)), hn::CopySignToAbs(all(1), x), x);
}

// pow(x, 0.5), which differs from the root at -0 and at minus infinity.
HWY_INLINE Floats half_power(Floats x) {
  return hn::IfThenElse(hn::Eq(x, all(-kInfinity)), all(kInfinity), hn::Abs(hn::Sqrt(x)));
}

HWY_INLINE Floats inverse_half_power(Floats x) {
  return reciprocal(half_power(x));
}

HWY_INLINE Floats log(Floats x) {
  const auto is_usual = hn::And(hn::Gt(x, all(0)), hn::Lt(x, all(kInfinity)));
  const Floats infinity_or_nan = hn::IfThenElse(hn::Lt(x, all(0)), hn::NaN(Tag()), x);
  return hn::IfThenElse(is_usual, hn::Log(Tag(), x),
                        hn::IfThenElse(hn::Eq(x, all(0)), all(-kInfinity), infinity_or_nan));
}

// Highway reduces only modest angles exactly, so the C library redoes the lanes that hold others.
inline Floats with_large_angles(Floats result, Floats angle, float (*exact)(float)) {
  constexpr float kLargestAngle = 8192;
  if (hn::AllTrue(Tag(), hn::Le(hn::Abs(angle), all(kLargestAngle)))) return result;
  HWY_ALIGN float angles[hn::MaxLanes(Tag())];
  HWY_ALIGN float results[hn::MaxLanes(Tag())];
  hn::Store(angle, Tag(), angles);
  hn::Store(result, Tag(), results);
  for (size_t i = 0; i < hn::Lanes(Tag()); ++i)
    if (!(std::abs(angles[i]) <= kLargestAngle)) results[i] = exact(angles[i]);
  return hn::Load(Tag(), results);
}

HWY_INLINE Floats sin(Floats x) {
  const Floats sine = with_large_angles(hn::Sin(Tag(), x), x, ::sinf);
  return hn::IfThenElse(hn::Eq(x, all(0)), x, sine);
}

HWY_INLINE Floats cos(Floats x) {
  return with_large_angles(hn::Cos(Tag(), x), x, ::cosf);
}

HWY_INLINE Floats leaky_relu(Floats x, Floats slope) {
  return hn::IfThenElse(hn::Lt(x, all(0)), hn::Mul(x, slope), x);
}

HWY_INLINE Floats thresholded_relu(Floats x, Floats alpha) {
  return hn::IfThenElseZero(hn::Gt(x, alpha), x);
}

// exp(x) - 1, without the cancellation near zero.
HWY_INLINE Floats exp_minus_one(Floats x) {
  constexpr float kEndOfSeries = 0.25F;
  const Floats series =
      simd::polynomial(x, 1.0F / 720, 1.0F / 120, 1.0F / 24, 1.0F / 6, 1.0F / 2, 1.0F);
  return hn::IfThenElse(hn::Lt(hn::Abs(x), all(kEndOfSeries)), hn::Mul(series, x),
                        hn::Sub(simd::flushed_exp(x), all(1)));
}

HWY_INLINE Floats elu(Floats x, Floats alpha) {
  return hn::IfThenElse(hn::Lt(x, all(0)), hn::Mul(alpha, exp_minus_one(x)), x);
}

HWY_INLINE Floats selu(Floats x, Floats alpha, Floats gamma) {
  return hn::Mul(gamma, elu(x, alpha));
}

HWY_INLINE Floats celu(Floats x, Floats alpha) {
  return hn::IfThenElse(hn::Lt(x, all(0)), hn::Mul(alpha, exp_minus_one(hn::Div(x, alpha))), x);
}

HWY_INLINE Floats hard_sigmoid(Floats x, Floats alpha, Floats beta) {
  return clip(hn::MulAdd(x, alpha, beta), all(0), all(1));
}

HWY_INLINE Floats swish(Floats x, Floats alpha) {
  return simd::times_sigmoid(x, hn::Mul(alpha, x));
}

HWY_INLINE Floats softsign(Floats x) {
  return hn::Div(x, hn::Add(all(1), hn::Abs(x)));
}

HWY_INLINE Floats softplus(Floats x) {
  return hn::Add(simd::relu(x), hn::Log1p(Tag(), simd::exp(hn::Neg(hn::Abs(x)))));
}

// tanh(log(1 + e)) is n / (n + 2), where n = e (e + 2).
HWY_INLINE Floats mish(Floats x) {
  constexpr float kLinearFrom = 20;
  const Floats e = simd::exp(hn::Min(x, all(kLinearFrom)));
  const Floats n = hn::Mul(e, hn::Add(e, all(2)));
  return hn::Mul(x, hn::Div(n, hn::Add(n, all(2))));
}

HWY_INLINE Floats shrink(Floats x, Floats bias, Floats lambda) {
  return hn::IfThenElse(hn::Lt(x, hn::Neg(lambda)), hn::Add(x, bias),
                        hn::IfThenElseZero(hn::Gt(x, lambda), hn::Sub(x, bias)));
}

}  // namespace troupe::core::HWY_NAMESPACE::floats
HWY_AFTER_NAMESPACE();

#endif
