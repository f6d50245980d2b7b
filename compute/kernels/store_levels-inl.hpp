// The end of a Requantization to bytes, on x86. Include this after hwy/foreach_target.h.

#if defined(TROUPE_STORE_LEVELS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TROUPE_STORE_LEVELS_INL
#undef TROUPE_STORE_LEVELS_INL
#else
#define TROUPE_STORE_LEVELS_INL
#endif

#include "compute/kernels/requantization.hpp"
#include "compute/kernels/vector_steps-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace troupe::core::HWY_NAMESPACE {

#if HWY_TARGET <= HWY_AVX2
// Two or four whole vectors of steps. Saturating packs clamp them, and mix their quarters.
template <int kVectors, class V>
HWY_INLINE void store_levels(const V (&steps)[kVectors], const Requantization& how, uint8_t* to) {
  const hn::ScalableTag<float> d;
  const hn::ScalableTag<int32_t> words;
  const hn::ScalableTag<int16_t> halves;
  const hn::ScalableTag<uint8_t> bytes;
  const int flip = how.type == kInt8 ? -INT8_MIN : 0;
  hn::Vec<decltype(halves)> pairs[kVectors / 2];
  TROUPE_UNROLLED(i, kVectors / 2) {
    const auto rounded = [&](V v) HWY_ATTR {
      // NaN, like all that is too low, becomes the lowest word.
      const V bounded_above = hn::Min(hn::Set(d, how.bounds.highest), v);
#if HWY_TARGET <= HWY_AVX3
      return hn::Vec<decltype(words)>{_mm512_cvtps_epi32(bounded_above.raw)};
#else
      return hn::Vec<decltype(words)>{_mm256_cvtps_epi32(bounded_above.raw)};
#endif
    };
    pairs[i] = hn::SaturatedAdd(
        hn::ReorderDemote2To(halves, rounded(steps[2 * i]), rounded(steps[2 * i + 1])),
        hn::Set(halves, how.zero + flip));
  }
#if HWY_TARGET <= HWY_AVX3
  const __m512i order = _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
  const hn::Vec<decltype(bytes)> packed = {_mm512_permutexvar_epi32(
      order, _mm512_packus_epi16(pairs[0].raw, pairs[kVectors / 2 - 1].raw))};
#else
  const __m256i order = _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7);
  const hn::Vec<decltype(bytes)> packed = {_mm256_permutevar8x32_epi32(
      _mm256_packus_epi16(pairs[0].raw, pairs[kVectors / 2 - 1].raw), order)};
#endif
  const int lowest = static_cast<int>(how.bounds.lowest) + how.zero + flip;
  const auto levels = hn::Xor(hn::Max(packed, hn::Set(bytes, lowest)), hn::Set(bytes, flip));
  if constexpr (kVectors == 4)
    hn::StoreU(levels, bytes, to);
  else
    hn::StoreU(hn::LowerHalf(levels), hn::Half<decltype(bytes)>(), to);
}
#endif

}  // namespace troupe::core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
