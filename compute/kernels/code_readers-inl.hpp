// How the kernel of code_products.cpp reads each layout of codes. A block is groups, which share a
// scale, and runs, which are read without a loop. Either may be several of the other.

#if defined(TROUPE_CODE_READERS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TROUPE_CODE_READERS_INL
#undef TROUPE_CODE_READERS_INL
#else
#define TROUPE_CODE_READERS_INL
#endif

#include <hwy/highway.h>

#include "compute/kernels/byte_dots-inl.hpp"
#include "compute/kernels/panel_streams-inl.hpp"
#include "graph/block_format.hpp"

HWY_BEFORE_NAMESPACE();
namespace troupe::core::HWY_NAMESPACE::streams {

HWY_INLINE Words levels_of(Words codes, const BlockFormat::Levels& levels) {
#if HWY_TARGET == HWY_SCALAR
  auto bytes = std::bit_cast<std::array<uint8_t, 4>>(hn::GetLane(codes));
  for (uint8_t& byte : bytes) byte = levels[byte];
  return hn::Set(WordTag(), std::bit_cast<int32_t>(bytes));
#else
  const hn::Repartition<uint8_t, WordTag> bytes;
  return hn::TableLookupBytes(hn::LoadDup128(bytes, levels.data()), codes);
#endif
}

// The bits of a quad that are in one plane, from bit `place` of each byte up.
HWY_INLINE Words plane_bits(const Lanes& lanes, int64_t run, BlockFormat::CodePlane plane, int quad,
                            int place = 0) {
  Words words = lanes.load<int32_t>(run + plane.offset_of(quad));
  const int shift = plane.shift_of(quad) - place;
  if (shift > 0) words = hn::ShiftRightSame(words, shift);
  if (shift < 0) words = hn::ShiftLeftSame(words, -shift);
  return hn::And(words, hn::Set(WordTag(), static_cast<int32_t>(plane.mask() << place)));
}

// One of kBlockFormats.
template <class ByteDots, size_t kIndex>
struct BlockCodes {
  using Dots = ByteDots;
  static constexpr const BlockFormat& kFormat = kBlockFormats[kIndex];
  static constexpr int kQuadsInRun = BlockFormat::kQuadsInRun;
  static constexpr int kGroupsInRun = BlockFormat::kRunWeights / kFormat.group;
  static constexpr int kGroups = kFormat.groups();
  static constexpr int kRunLines = kFormat.code_bits;
  static constexpr int64_t kFirstRun = kFormat.run_offset(0);
  static constexpr bool kHasMinima = kFormat.has_minima;
  static constexpr bool kRoundsTwice = kFormat.rounds_twice;
  static constexpr bool kHasLevels = kFormat.has_levels();
  static constexpr int kLargestLevel =
      kHasLevels ? std::ranges::max(kFormat.levels) : (1 << kFormat.code_bits) - 1;
  static constexpr int kLargestMinimumFactor = kFormat.has_nibble_factors ? 15 : 63;
  // Where the dot products take the zero off themselves, the row's offset must not do so again.
  static constexpr int kTakenOff = byte_dots::Chain<Dots, kLargestLevel>::kCenter;
  static constexpr bool kStartsAtOffset = kFormat.zero != kTakenOff;
  static_assert(kTakenOff == 0 || kTakenOff == kFormat.zero);

  static constexpr int64_t block_bytes = kFormat.packed_bytes();
  static constexpr int64_t runs_in_group = 1;

  explicit BlockCodes(const PanelLayout&) {}

  static HWY_INLINE Words levels(const Lanes& lanes, int64_t run, int quad) {
    constexpr BlockFormat::CodePlane kLow = kFormat.low_plane();
    constexpr BlockFormat::CodePlane kHigh = kFormat.high_plane();
    Words codes = plane_bits(lanes, run, kLow, quad);
    if constexpr (kHigh.bits > 0)
      codes = hn::Or(codes, plane_bits(lanes, run, kHigh, quad, kLow.bits));
    if constexpr (kHasLevels) codes = levels_of(codes, kFormat.levels);
    return codes;
  }

  static HWY_INLINE Vector scale(const Lanes& lanes, int64_t block, int64_t group) {
    if constexpr (kFormat.has_exponents) return powers_of_two(lanes.words<uint8_t>(block));
    const Vector whole = hn::PromoteTo(Tag(), lanes.load<hwy::float16_t>(block));
    if constexpr (kGroups == 1) return whole;
    constexpr int64_t kFactors = kFormat.factor_offset(0);
    Words factors = lanes.words<int8_t>(block + kFactors + group * kPanelWidth);
    if constexpr (kFormat.has_nibble_factors) factors = hn::And(factors, hn::Set(WordTag(), 0xF));
    return hn::Mul(whole, hn::ConvertTo(Tag(), factors));
  }

  static HWY_INLINE Vector minimum(const Lanes& lanes, int64_t block) {
    constexpr int64_t kMinimum = kFormat.minimum_offset();
    return hn::PromoteTo(Tag(), lanes.load<hwy::float16_t>(block + kMinimum));
  }

  static HWY_INLINE Words minimum_factors(const Lanes& lanes, int64_t block, int quad) {
    constexpr int64_t kFactors = kFormat.minimum_factor_offset(0, 0);
    const Words factors = lanes.load<int32_t>(block + kFactors + quad * kLineBytes);
    if constexpr (!kFormat.has_nibble_factors) return factors;
    return hn::And(hn::ShiftRight<4>(factors), hn::Set(WordTag(), 0x0F0F0F0F));
  }

  // 2^(exponent - 128). The two smallest are subnormal.
  static HWY_INLINE Vector powers_of_two(Words exponents) {
    const Words one = hn::Set(WordTag(), 1);
    return hn::BitCast(Tag(), hn::Max(hn::ShiftLeft<23>(hn::Sub(exponents, one)),
                                      hn::ShiftLeft<21>(hn::Add(exponents, one))));
  }
};

// PanelFormat::kPairedNibbles, whose block is one group of any number of lines.
template <class ByteDots, int kLines>
struct PairedNibbles {
  using Dots = ByteDots;
  static constexpr int kQuadsInRun = 2 * kLines;
  static constexpr int kGroupsInRun = 1;
  static constexpr int kGroups = 1;
  static constexpr int kRunLines = kLines;
  static constexpr int64_t kFirstRun = kLineBytes;
  static constexpr bool kHasMinima = true;
  static constexpr bool kRoundsTwice = false;
  static constexpr int kLargestLevel = 15;
  static constexpr bool kStartsAtOffset = false;

  const int64_t block_bytes;
  const int64_t runs_in_group;
  const int64_t zeros_offset;
  const bool real_zeros;

  explicit PairedNibbles(const PanelLayout& layout)
      : block_bytes(layout.block_bytes()),
        runs_in_group(layout.block / (4 * kQuadsInRun)),
        zeros_offset(layout.zeros_offset()),
        real_zeros(layout.real_zeros) {}

  static HWY_INLINE Words levels(const Lanes& lanes, int64_t run, int quad) {
    return plane_bits(lanes, run, {.bits = 4, .first_line = 0}, quad);
  }

  static HWY_INLINE Vector scale(const Lanes& lanes, int64_t block, int64_t) {
    return lanes.load<float>(block);
  }

  HWY_INLINE Vector minimum(const Lanes& lanes, int64_t block) const {
    return hn::Neg(
        hn::Mul(lanes.zeros(block + zeros_offset, real_zeros), lanes.load<float>(block)));
  }
};

}  // namespace troupe::core::HWY_NAMESPACE::streams
HWY_AFTER_NAMESPACE();

#endif
