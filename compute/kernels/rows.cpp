#include "compute/kernels/rows.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <type_traits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "compute/kernels/rows.cpp"
#include <hwy/foreach_target.h>

#include "compute/kernels/simd_math-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace troupe::core::HWY_NAMESPACE {
namespace row_math {

// A whole vector of a row.
template <class D>
struct Whole {
  using T = hn::TFromD<D>;
  size_t at;

  HWY_INLINE hn::Vec<D> load(const T* row) const { return hn::LoadU(D(), row + at); }
  HWY_INLINE void store(hn::Vec<D> value, T* row) const { hn::StoreU(value, D(), row + at); }
  HWY_INLINE hn::Vec<D> padded(hn::Vec<D> value, T) const { return value; }
};

// What is left of a row after its whole vectors.
template <class D>
struct Rest {
  using T = hn::TFromD<D>;
  size_t at;
  size_t count;

  HWY_INLINE hn::Vec<D> load(const T* row) const { return simd::load_first(D(), row + at, count); }
  HWY_INLINE void store(hn::Vec<D> value, T* row) const {
    simd::store_first(value, D(), row + at, count);
  }
  HWY_INLINE hn::Vec<D> padded(hn::Vec<D> value, T padding) const {
    return hn::IfThenElse(hn::FirstN(D(), count), value, hn::Set(D(), padding));
  }
};

template <class D, class Body>
HWY_INLINE void each_vector(D d, size_t count, const Body& body) {
  size_t at = 0;
  for (; at + hn::Lanes(d) <= count; at += hn::Lanes(d)) body(Whole<D>{at});
  if (hn::MaxLanes(d) > 1 && at < count) body(Rest<D>{at, count - at});
}

template <class V>
HWY_INLINE V lifted_exp_of(V x) {
  if constexpr (std::is_same_v<hn::TFromV<V>, float>)
    return simd::lifted_exp(x);
  else
    return hn::Set(hn::DFromV<V>(), std::exp(hn::GetLane(x)) * kExponentialLift);
}

#define TROUPE_INLINE_LAMBDA HWY_ATTR __attribute__((always_inline))

template <class D, class T = hn::TFromD<D>>
Exponentials<T> exponentiate(std::span<const T> from, T scale, const T* bias, T* to) {
  constexpr T kLeast = -std::numeric_limits<T>::infinity();
  const D d;
  auto largest = hn::Set(d, kLeast);
  each_vector(d, from.size(), [&](auto part) TROUPE_INLINE_LAMBDA {
    auto exponent = hn::Mul(part.load(from.data()), hn::Set(d, scale));
    if (bias != nullptr) exponent = hn::Add(exponent, part.load(bias));
    largest = hn::Max(largest, part.padded(exponent, kLeast));
    part.store(exponent, to);
  });
  largest = hn::MaxOfLanes(d, largest);
  auto sum = hn::Zero(d);
  each_vector(d, from.size(), [&](auto part) TROUPE_INLINE_LAMBDA {
    const auto power = lifted_exp_of(hn::Sub(part.load(to), largest));
    sum = hn::Add(sum, part.padded(power, 0));
    part.store(power, to);
  });
  return {hn::GetLane(largest), hn::GetLane(hn::SumOfLanes(d, sum))};
}

template <class D, class T = hn::TFromD<D>>
void apply_affine(std::span<const T> from, const Affine<T>& wanted, T* to) {
  const D d;
  const Affine<T> affine = wanted;  // A copy, which no store can change.
  each_vector(d, from.size(), [&](auto part) TROUPE_INLINE_LAMBDA {
    auto factor = hn::Set(d, affine.factor);
    auto offset = hn::Set(d, affine.offset);
    if (affine.scales != nullptr) factor = hn::Mul(factor, part.load(affine.scales));
    if (affine.biases != nullptr) offset = hn::Add(offset, part.load(affine.biases));
    const auto centered = hn::Sub(part.load(from.data()), hn::Set(d, affine.center));
    part.store(hn::MulAdd(centered, factor, offset), to);
  });
}

template <class D, class T = hn::TFromD<D>>
double sum_row(std::span<const T> row, Summand summand, T center) {
  // Sums of blocks meet in double precision, so that a long row is as exact as a short one.
  constexpr size_t kBlock = 2048;
  const D d;
  double total = 0;
  for (size_t first = 0; first < row.size(); first += kBlock) {
    // Two sums take turns, so that an addition need not wait for the one before it.
    auto sum = hn::Zero(d);
    auto other_sum = hn::Zero(d);
    each_vector(d, std::min(kBlock, row.size() - first), [&](auto part) TROUPE_INLINE_LAMBDA {
      auto term = part.padded(hn::Sub(part.load(&row[first]), hn::Set(d, center)), 0);
      if (summand == Summand::kSquare) term = hn::Mul(term, term);
      if (summand == Summand::kMagnitude) term = hn::Abs(term);
      term = hn::Add(term, other_sum);
      other_sum = sum;
      sum = term;
    });
    total += hn::GetLane(hn::SumOfLanes(d, hn::Add(sum, other_sum)));
  }
  return total;
}

// As integers, magnitudes keep their order, and NaN is the largest.
template <class D, class T = hn::TFromD<D>>
T largest_magnitude(std::span<const T> row) {
  const D d;
  const hn::RebindToSigned<D> integers;
  auto largest = hn::Zero(integers);
  each_vector(d, row.size(), [&](auto part) TROUPE_INLINE_LAMBDA {
    largest = hn::Max(largest, hn::BitCast(integers, hn::Abs(part.load(row.data()))));
  });
  return hn::GetLane(hn::BitCast(d, hn::MaxOfLanes(integers, largest)));
}

template <class D, class T = hn::TFromD<D>>
void mask_scores(std::span<T> scores, T scale, MaskRule rule, const T* mask) {
  const D d;
  each_vector(d, scores.size(), [&](auto part) TROUPE_INLINE_LAMBDA {
    const auto score = hn::Mul(part.load(scores.data()), hn::Set(d, scale));
    const auto given = part.load(mask);
    if (rule == MaskRule::kAdd) return part.store(hn::Add(score, given), scores.data());
    const auto keeps = rule == MaskRule::kReplace ? hn::Eq(given, hn::Zero(d))
                                                  : hn::Or(hn::Gt(score, given), hn::IsNaN(score));
    part.store(hn::IfThenElse(keeps, score, given), scores.data());
  });
}

template <class D, class T = hn::TFromD<D>>
int64_t length_above(std::span<const T> row, T floor) {
  const D d;
  size_t length = row.size();
  while (length >= hn::Lanes(d) &&
         hn::AllTrue(d, hn::Le(hn::LoadU(d, &row[length - hn::Lanes(d)]), hn::Set(d, floor))))
    length -= hn::Lanes(d);
  while (length > 0 && row[length - 1] <= floor) --length;
  return length;
}

template <class D, class T = hn::TFromD<D>>
void rotate_halves(const T* from, int64_t half, Angles<T> first, Angles<T> second, T* to) {
  each_vector(D(), half, [&](auto part) TROUPE_INLINE_LAMBDA {
    const auto x = part.load(from);
    const auto y = part.load(from + half);
    part.store(hn::NegMulAdd(y, part.load(first.sines), hn::Mul(x, part.load(first.cosines))), to);
    part.store(hn::MulAdd(x, part.load(second.sines), hn::Mul(y, part.load(second.cosines))),
               to + half);
  });
}

#undef TROUPE_INLINE_LAMBDA

template <class D>
constexpr RowLoops<hn::TFromD<D>> all() {
  return {exponentiate<D>, apply_affine<D>, sum_row<D>,      largest_magnitude<D>,
          mask_scores<D>,  length_above<D>, rotate_halves<D>};
}

}  // namespace row_math

const RowLoops<float>* float_row_loops() {
  using D = hn::ScalableTag<float>;
  static constexpr RowLoops<float> kLoops = row_math::all<D>();
  return &kLoops;
}

}  // namespace troupe::core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace troupe::core {

HWY_EXPORT(float_row_loops);

template <>
const RowLoops<float>& row_loops() {
  return *HWY_DYNAMIC_DISPATCH(float_row_loops)();
}

// One element at a time: there is no vector exp for double.
template <>
const RowLoops<double>& row_loops() {
  using D = hwy::HWY_NAMESPACE::CappedTag<double, 1>;
  static constexpr RowLoops<double> kLoops = HWY_NAMESPACE::row_math::all<D>();
  return kLoops;
}

}  // namespace troupe::core
#endif
