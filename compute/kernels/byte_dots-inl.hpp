// Dot products of the four bytes in each 32-bit word. Those on the left are unsigned, and those on
// the right are signed. A kernel is a template over ByteDots, which with_byte_dots() chooses.

#if defined(TROUPE_BYTE_DOTS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TROUPE_BYTE_DOTS_INL
#undef TROUPE_BYTE_DOTS_INL
#else
#define TROUPE_BYTE_DOTS_INL
#endif

#include <algorithm>
#include <cstdint>

#include <hwy/highway.h>

#include "compute/kernels/dot_instructions.hpp"

HWY_BEFORE_NAMESPACE();
namespace troupe::core::HWY_NAMESPACE::byte_dots {

namespace hn = hwy::HWY_NAMESPACE;
using WordTag = hn::CappedTag<int32_t, 16>;
using Words = hn::Vec<WordTag>;

inline constexpr bool kIsWideX86 = HWY_TARGET <= HWY_AVX2;
inline constexpr bool kIsArm = HWY_TARGET == HWY_NEON && HWY_ARCH_ARM_A64;

HWY_INLINE Words less_128(Words bytes) {
  return hn::Xor(bytes, hn::Set(WordTag(), static_cast<int32_t>(0x80808080)));
}

// The processor's own. Arm's takes the left bytes as signed too. They are written in assembly, so
// that they need no target of their own, and because with intrinsics GCC 12 copies every sum to
// another register and back.
HWY_INLINE Words add_by_instruction(Words sum, [[maybe_unused]] Words left,
                                    [[maybe_unused]] Words right) {
#if HWY_TARGET <= HWY_AVX3
  asm("vpdpbusd %2, %1, %0" : "+v"(sum.raw) : "v"(left.raw), "v"(right.raw));
#elif HWY_TARGET == HWY_AVX2
  asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum.raw) : "x"(left.raw), "x"(right.raw));
#elif HWY_TARGET == HWY_NEON && HWY_ARCH_ARM_A64
  asm(".arch armv8.2-a+crypto+dotprod\n sdot %0.4s, %1.16b, %2.16b"
      : "+w"(sum.raw)
      : "w"(left.raw), "w"(right.raw));
#endif
  return sum;
}

// On any processor.
HWY_INLINE Words add_in_halves(Words sum, Words left, Words right) {
#if HWY_TARGET == HWY_SCALAR
  auto total = static_cast<uint32_t>(hn::GetLane(sum));
  for (int shift = 0; shift < 32; shift += 8)
    total += static_cast<uint8_t>(hn::GetLane(left) >> shift) *
             static_cast<int8_t>(hn::GetLane(right) >> shift);
  return hn::Set(WordTag(), static_cast<int32_t>(total));
#else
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

// x86's way without VNNI: sums of two products in each half of a word, which saturate.
#if HWY_TARGET <= HWY_AVX3
HWY_INLINE Words pair_sums(Words left, Words right) {
  return Words{_mm512_maddubs_epi16(left.raw, right.raw)};
}
HWY_INLINE Words add_pair_sums(Words a, Words b) {
  return Words{_mm512_add_epi16(a.raw, b.raw)};
}
HWY_INLINE Words widen_pair_sums(Words pairs) {
  return Words{_mm512_madd_epi16(pairs.raw, _mm512_set1_epi16(1))};
}
// Of `left` less 128. Its sign moves to the right, which leaves it at most 128.
HWY_INLINE Words centered_pair_sums(Words left, Words right) {
  const __m512i centered = less_128(left).raw;
  const __m512i signs = _mm512_mask_sub_epi8(right.raw, _mm512_movepi8_mask(centered),
                                             _mm512_setzero_si512(), right.raw);
  return pair_sums(Words{_mm512_abs_epi8(centered)}, Words{signs});
}
#elif HWY_TARGET == HWY_AVX2
HWY_INLINE Words pair_sums(Words left, Words right) {
  return Words{_mm256_maddubs_epi16(left.raw, right.raw)};
}
HWY_INLINE Words add_pair_sums(Words a, Words b) {
  return Words{_mm256_add_epi16(a.raw, b.raw)};
}
HWY_INLINE Words widen_pair_sums(Words pairs) {
  return Words{_mm256_madd_epi16(pairs.raw, _mm256_set1_epi16(1))};
}
HWY_INLINE Words centered_pair_sums(Words left, Words right) {
  const __m256i centered = less_128(left).raw;
  return pair_sums(Words{_mm256_abs_epi8(centered)}, Words{_mm256_sign_epi8(right.raw, centered)});
}
#endif

#if HWY_TARGET <= HWY_AVX2
// Has a sum computed here. GCC would put off all additions to the end, and spill each product.
HWY_INLINE Words settled(Words sum) {
  asm("" : "+v"(sum.raw));
  return sum;
}
#endif

template <bool kInstruction>
struct ByteDots {
  static constexpr bool kHasInstruction = kInstruction;

  // `sum` plus the dot products, exactly, for any bytes. A Chain is quicker without VNNI.
  static HWY_INLINE Words add(Words sum, Words left, Words right) {
    if constexpr (!kHasInstruction) return add_in_halves(sum, left, right);
    if constexpr (!kIsArm) return add_by_instruction(sum, left, right);
    const Words zero = hn::Zero(WordTag());
    return hn::Sub(add_by_instruction(sum, less_128(left), right),
                   add_by_instruction(zero, less_128(zero), right));
  }
};

// Adds up to kMostLinks dot products to a sum, exactly: begin(sum), add() for each, and end(sum).
// No byte on the left is above kLargest, and none on the right is -128.
template <class Dots, int kLargest>
class Chain {
  static constexpr bool kSumsPairs = kIsWideX86 && !Dots::kHasInstruction;
  static constexpr bool kHasSignedLeft = kIsArm && Dots::kHasInstruction;

 public:
  // What is taken off each left byte first.
  static constexpr int kCenter = (kSumsPairs || kHasSignedLeft) && kLargest > INT8_MAX ? 128 : 0;
  static constexpr int kMostLinks =
      kSumsPairs ? INT16_MAX / (2 * INT8_MAX * std::min(kLargest, 128)) : INT32_MAX;

  // NOLINTNEXTLINE(modernize-use-equals-default): that would lack the target of Arm's vectors.
  HWY_INLINE Chain() {}

  HWY_INLINE void begin(Words sum) { partial_ = kSumsPairs ? hn::Zero(WordTag()) : sum; }

  HWY_INLINE void add(Words left, Words right) {
#if HWY_TARGET <= HWY_AVX2
    if constexpr (kSumsPairs) {
      const Words pairs = kCenter != 0 ? centered_pair_sums(left, right) : pair_sums(left, right);
      partial_ = settled(add_pair_sums(partial_, pairs));
      return;
    }
#endif
    if constexpr (kHasSignedLeft)
      partial_ = add_by_instruction(partial_, kCenter != 0 ? less_128(left) : left, right);
    else
      partial_ = Dots::add(partial_, left, right);
  }

  HWY_INLINE Words end([[maybe_unused]] Words sum) const {
#if HWY_TARGET <= HWY_AVX2
    if constexpr (kSumsPairs) return settled(hn::Add(sum, widen_pair_sums(partial_)));
#endif
    return partial_;
  }

 private:
  Words partial_;
};

// Calls choose(dots) with the best ByteDots for this processor.
template <class Choose>
HWY_INLINE auto with_byte_dots(const Choose& choose) {
  if constexpr (kIsWideX86 || kIsArm)
    if (has_byte_dots(HWY_TARGET)) return choose(ByteDots<true>());
  return choose(ByteDots<false>());
}

}  // namespace troupe::core::HWY_NAMESPACE::byte_dots
HWY_AFTER_NAMESPACE();

#endif
