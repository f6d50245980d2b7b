#include "compute/kernels/rounded_rows.hpp"

#include <algorithm>
#include <bit>

#include "compute/kernels/bfloat16_products.hpp"
#include "compute/kernels/convert_floats.hpp"
#include "compute/parallel.hpp"
#include "graph/block_format.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "compute/kernels/rounded_rows.cpp"
#include <hwy/foreach_target.h>

#include "compute/kernels/vector_steps-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace troupe::core::HWY_NAMESPACE {
namespace rounding {

constexpr int64_t kLargestBlock = BlockFormat::kMostWeights;
static_assert(PanelLayout::kLargestPairedBlock <= kLargestBlock);

// NaN if an element is.
template <class Floats>
HWY_INLINE float largest_magnitude(Floats floats, const float* from, int64_t count) {
  // As integers, magnitudes keep their order, and NaN is the largest.
  const hn::RebindToSigned<Floats> integers;
  auto magnitudes = hn::Zero(integers);
  for (int64_t at = 0; at < count; at += hn::Lanes(floats))
    magnitudes = hn::Max(magnitudes, hn::BitCast(integers, hn::Abs(hn::LoadU(floats, from + at))));
  return std::bit_cast<float>(hn::GetLane(hn::MaxOfLanes(integers, magnitudes)));
}

// Gives the sum of the bytes.
template <class Floats>
HWY_INLINE int32_t round_group(Floats floats, const float* from, int64_t count, float factor,
                               int8_t* to) {
  const hn::RebindToSigned<Floats> integers;
  const hn::Rebind<int8_t, Floats> bytes;
  auto sums = hn::Zero(integers);
  for (int64_t at = 0; at < count; at += hn::Lanes(floats)) {
    const auto scaled = hn::Mul(hn::LoadU(floats, from + at), hn::Set(floats, factor));
    const auto codes = hn::NearestInt(hn::IfThenZeroElse(hn::IsNaN(scaled), scaled));
    sums = hn::Add(sums, codes);
    hn::StoreU(hn::DemoteTo(bytes, codes), bytes, to + at);
  }
  return hn::GetLane(hn::SumOfLanes(integers, sums));
}

// An element that is not finite makes the scale so.
template <class Floats>
HWY_INLINE void round_block(Floats floats, const float* from, Rounding rounding, int64_t group,
                            int32_t* to) {
  constexpr float kLargestByte = 127;
  constexpr float kLeastMagnitude = 0x1p-120F;  // whose inverse, in bytes, is still finite
  const float largest = largest_magnitude(floats, from, rounding.block);
  const float range = std::max(largest, kLeastMagnitude);
  // A tiny scale for zeros would make subnormal products, which are slow.
  const float scale = largest == 0 ? 0 : range / kLargestByte;
  to[kScaleWord] = std::bit_cast<int32_t>(scale);

  int32_t* const offsets = to + kFirstOffsetWord;
  auto* const digits = reinterpret_cast<int8_t*>(offsets);
  auto* const bytes = reinterpret_cast<int8_t*>(offsets + rounding.groups);
  for (int64_t i = 0; i < rounding.groups; ++i) {
    const int32_t sum =
        round_group(floats, from + i * group, group, kLargestByte / range, bytes + i * group);
    if (rounding.zero != 0) {
      offsets[i] = -rounding.zero * sum;
    } else if (rounding.groups == 1) {
      offsets[i] = std::bit_cast<int32_t>(scale * sum);
    } else {
      digits[i] = static_cast<int8_t>(sum >> kLowDigitBits);
      digits[rounding.groups + i] = static_cast<int8_t>(sum & ((1 << kLowDigitBits) - 1));
    }
  }
}

template <class Floats>
HWY_INLINE void find_remainders(Floats floats, const float* from, Rounding rounding,
                                const int32_t* rounded, float* to) {
  const auto scale = hn::Set(floats, std::bit_cast<float>(rounded[kScaleWord]));
  const auto* bytes = reinterpret_cast<const int8_t*>(rounded + kFirstOffsetWord + rounding.groups);
  for (int64_t at = 0; at < rounding.block; at += hn::Lanes(floats)) {
    const auto codes = hn::PromoteTo(hn::RebindToSigned<Floats>(),
                                     hn::LoadU(hn::Rebind<int8_t, Floats>(), bytes + at));
    hn::StoreU(hn::NegMulAdd(hn::ConvertTo(floats, codes), scale, hn::LoadU(floats, from + at)),
               floats, to + at);
  }
}

template <class Floats>
HWY_INLINE void round_blocks(Floats floats, const float* from, int64_t depth, Rounding rounding,
                             int32_t* to) {
  const int64_t group = rounding.block / rounding.groups;
  for (const float* const end = from + depth; from < end; from += rounding.block) {
    round_block(floats, from, rounding, group, to);
    if (rounding.is_twice) {
      float remainders[kLargestBlock];
      find_remainders(floats, from, rounding, to, remainders);
      to += rounding.words_in_block();
      round_block(floats, remainders, rounding, group, to);
    }
    to += rounding.words_in_block();
  }
}

void round_row(const float* from, int64_t depth, Rounding rounding, int32_t* to) {
  constexpr int64_t kUsualBlock = BlockFormat::kRunWeights;
  const hn::CappedTag<float, kPanelWidth> floats;
  // With constant sizes, the loops are unrolled.
  if (rounding == Rounding{kUsualBlock, 1, rounding.zero})
    return round_blocks(floats, from, depth, {kUsualBlock, 1, rounding.zero}, to);
  if (rounding.block % kPanelWidth == 0) return round_blocks(floats, from, depth, rounding, to);
  round_blocks(hn::CappedTag<float, PanelLayout::kLeastBlock>(), from, depth, rounding, to);
}

}  // namespace rounding

using rounding::round_row;

}  // namespace troupe::core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace troupe::core {

HWY_EXPORT(round_row);

bool rounds_left(const PanelLayout& right) {
  return right.multiplies_bytes() || (right.is_in_pairs && multiplies_bfloat16());
}

Rounding Rounding::for_layout(const PanelLayout& right) {
  const BlockFormat* format = right.block_format;
  if (format == nullptr) return {right.block};
  const int parts = format->groups() > 1 ? kRowBlocksForGroups : 1;
  return {right.block / parts, format->groups() / parts, format->zero, format->rounds_twice};
}

void round_to_bytes(const float* row, const PanelLayout& right, int32_t* to) {
  HWY_DYNAMIC_DISPATCH(round_row)(row, right.depth, Rounding::for_layout(right), to);
}

Tensor round_rows(MatrixView<float> left, int64_t rows, const PanelLayout& right) {
  // An odd number of lines keeps the rows of a band out of each other's cache sets.
  const int64_t lines = panel_count(Rounding::for_layout(right).words_in_row(right.depth)) | 1;
  Tensor rounded(kInt32, {rows, lines * kPanelWidth});
  const RowLoop to_bfloat16 = float_conversion_row(kFloat32, kBfloat16);
  parallel_for(rows, right.depth, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      const RowInput from = {left.at(row, 0), 1};
      int32_t* const to = rounded.mutable_data<int32_t>() + row * rounded.dim(1);
      if (right.is_in_pairs)
        to_bfloat16(&from, to, right.depth);
      else
        round_to_bytes(left.at(row, 0), right, to);
    }
  });
  return rounded;
}

}  // namespace troupe::core
#endif
