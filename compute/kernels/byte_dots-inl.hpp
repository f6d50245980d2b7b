// Dot products of the four bytes in each 32-bit word. A file that includes this defines
// HWY_WANT_AVX3_DL first, since that target has an instruction for them.

#if defined(TROUPE_BYTE_DOTS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TROUPE_BYTE_DOTS_INL
#undef TROUPE_BYTE_DOTS_INL
#else
#define TROUPE_BYTE_DOTS_INL
#endif

#include <cstdint>

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace troupe::core::HWY_NAMESPACE::byte_dots {

namespace hn = hwy::HWY_NAMESPACE;
using WordTag = hn::CappedTag<int32_t, 16>;
using Words = hn::Vec<WordTag>;

// sum + the dot product of each word's four bytes. Those on the left are unsigned.
HWY_INLINE Words add_byte_dots(Words sum, Words left, Words right) {
#if HWY_TARGET == HWY_AVX3_DL
  // With the intrinsic, GCC 12 copies every sum to another register and back.
  asm("vpdpbusd %2, %1, %0" : "+v"(sum.raw) : "v"(left.raw), "v"(right.raw));
  return sum;
#elif HWY_TARGET == HWY_SCALAR
  auto total = static_cast<uint32_t>(hn::GetLane(sum));
  for (int shift = 0; shift < 32; shift += 8)
    total += static_cast<uint8_t>(hn::GetLane(left) >> shift) *
             static_cast<int8_t>(hn::GetLane(right) >> shift);
  return hn::Set(WordTag(), static_cast<int32_t>(total));
#else
  // x86's shorter way, through 16-bit sums of pairs, saturates.
  const hn::Repartition<int16_t, WordTag> halves;
  const hn::Repartition<uint16_t, WordTag> unsigned_halves;
  const auto left_even = hn::And(hn::BitCast(halves, left), hn::Set(halves, 0xff));
  const auto left_odd = hn::BitCast(halves, hn::ShiftRight<8>(hn::BitCast(unsigned_halves, left)));
  const auto right_even = hn::ShiftRight<8>(hn::ShiftLeft<8>(hn::BitCast(halves, right)));
  const auto right_odd = hn::ShiftRight<8>(hn::BitCast(halves, right));
  Words high = hn::Zero(WordTag());
  Words low = hn::Zero(WordTag());
  low = hn::ReorderWidenMulAccumulate(WordTag(), left_even, right_even, low, high);
  low = hn::ReorderWidenMulAccumulate(WordTag(), left_odd, right_odd, low, high);
  return hn::Add(sum, hn::RearrangeToOddPlusEven(low, high));
#endif
}

// Four products of such a byte with a signed one fit in 16 bits.
inline constexpr int kLargestSmallByte = 63;

// The same for two pairs of operands whose left bytes are small, so that nothing saturates.
HWY_INLINE Words add_small_dots(Words sum, const Words (&left)[2], const Words (&right)[2]) {
#if HWY_TARGET == HWY_AVX3
  const __m512i pairs = _mm512_add_epi16(_mm512_maddubs_epi16(left[0].raw, right[0].raw),
                                         _mm512_maddubs_epi16(left[1].raw, right[1].raw));
  return hn::Add(sum, Words{_mm512_madd_epi16(pairs, _mm512_set1_epi16(1))});
#elif HWY_TARGET == HWY_AVX2
  const __m256i pairs = _mm256_add_epi16(_mm256_maddubs_epi16(left[0].raw, right[0].raw),
                                         _mm256_maddubs_epi16(left[1].raw, right[1].raw));
  return hn::Add(sum, Words{_mm256_madd_epi16(pairs, _mm256_set1_epi16(1))});
#else
  return add_byte_dots(add_byte_dots(sum, left[0], right[0]), left[1], right[1]);
#endif
}

// What add_large_dots() takes off each left byte first. With AVX2 that halves its magnitude, so
// that pairs do not saturate, and its sign moves to the right byte.
inline constexpr int kLargeByteCenter = HWY_TARGET == HWY_AVX2 ? 128 : 0;

// No byte on the right is -128.
HWY_INLINE Words add_large_dots(Words sum, Words left, Words right) {
#if HWY_TARGET == HWY_AVX2
  const __m256i centered = _mm256_xor_si256(left.raw, _mm256_set1_epi8(INT8_MIN));
  const __m256i pairs =
      _mm256_maddubs_epi16(_mm256_abs_epi8(centered), _mm256_sign_epi8(right.raw, centered));
  return hn::Add(sum, Words{_mm256_madd_epi16(pairs, _mm256_set1_epi16(1))});
#else
  return add_byte_dots(sum, left, right);
#endif
}

}  // namespace troupe::core::HWY_NAMESPACE::byte_dots
HWY_AFTER_NAMESPACE();

#endif
