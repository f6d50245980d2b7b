// Highway includes this once for each SIMD target.
#if defined(TROUPE_VECTOR_STEPS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TROUPE_VECTOR_STEPS_INL
#undef TROUPE_VECTOR_STEPS_INL
#else
#define TROUPE_VECTOR_STEPS_INL
#endif

#include <cstdint>

#include <hwy/highway.h>

// An array of vectors stays in registers only if every loop over it is unrolled.
// NOLINTBEGIN(bugprone-macro-parentheses): `index` is declared.
#define TROUPE_UNROLLED(index, count) \
  _Pragma("GCC unroll 32") for (int index = 0; index < (count); ++index)
// NOLINTEND(bugprone-macro-parentheses)

HWY_BEFORE_NAMESPACE();
namespace troupe::core::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// Covers [0, count) with calls of body(tag, first): whole vectors, then ever narrower ones, so
// that a body which loads and stores at many places needs no masks.
template <class T, class Body>
HWY_INLINE void in_vector_steps(int64_t count, const Body& body) {
  int64_t first = 0;
  const auto steps = [&](auto d) HWY_ATTR {
    const auto lanes = static_cast<int64_t>(hn::Lanes(d));
    for (; first + lanes <= count; first += lanes) body(d, first);
  };
  steps(hn::ScalableTag<T>());
  if constexpr (hn::MaxLanes(hn::ScalableTag<T>()) > 4) steps(hn::CappedTag<T, 4>());
  steps(hn::CappedTag<T, 1>());
}

}  // namespace troupe::core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
