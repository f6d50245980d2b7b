#include "compute/kernels/rounded_rows.hpp"

#include <cstring>

#include "compute/parallel.hpp"
#include "graph/block_format.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "compute/kernels/rounded_rows.cpp"
#include <hwy/foreach_target.h>

#include "compute/kernels/panel_streams-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace troupe::core::HWY_NAMESPACE {
namespace streams {

// Gives the scale, and leaves the bytes in `rounded` too. An element that is not finite makes the
// scale so.
template <class Floats>
HWY_INLINE float round_group(Floats floats, const float* from, Rounding rounding, int8_t* rounded,
                             int32_t* to, int64_t stride) {
  constexpr float kLargestByte = 127;
  constexpr float kLeastMagnitude = 0x1p-120F;  // whose inverse, in bytes, is still finite
  const hn::RebindToSigned<Floats> integers;
  const hn::Rebind<int8_t, Floats> bytes;
  const int64_t lanes = hn::Lanes(floats);

  // As integers, magnitudes keep their order, and NaN is the largest.
  auto magnitudes = hn::Zero(integers);
  for (int64_t at = 0; at < rounding.group; at += lanes)
    magnitudes = hn::Max(magnitudes, hn::BitCast(integers, hn::Abs(hn::LoadU(floats, from + at))));
  const auto largest = std::bit_cast<float>(hn::GetLane(hn::MaxOfLanes(integers, magnitudes)));
  const float range = std::max(largest, kLeastMagnitude);
  const auto factor = hn::Set(floats, kLargestByte / range);

  auto sums = hn::Zero(integers);
  for (int64_t at = 0; at < rounding.group; at += lanes) {
    const auto scaled = hn::Mul(hn::LoadU(floats, from + at), factor);
    const auto codes = hn::NearestInt(hn::IfThenZeroElse(hn::IsNaN(scaled), scaled));
    sums = hn::Add(sums, codes);
    hn::StoreU(hn::DemoteTo(bytes, codes), bytes, rounded + at);
  }
  const int32_t sum = hn::GetLane(hn::SumOfLanes(integers, sums));
  // A tiny scale for zeros would make subnormal products, which are slow.
  const float scale = largest == 0 ? 0 : range / kLargestByte;
  to[kScaleWord * stride] = std::bit_cast<int32_t>(scale);
  to[kOffsetWord * stride] =
      rounding.zero != 0 ? -rounding.zero * sum : std::bit_cast<int32_t>(scale * sum);
  to += kFirstByteWord * stride;
  for (int64_t at = 0; at < rounding.group; at += sizeof *to, to += stride)
    std::memcpy(to, rounded + at, sizeof *to);
  return scale;
}

template <class Floats>
void round_row(Floats floats, const float* from, int64_t depth, Rounding rounding, int32_t* to,
               int64_t stride) {
  const int64_t group_words = rounding.words_in_group() * stride;
  int8_t bytes[PanelLayout::kLargestPairedBlock];
  float remainders[PanelLayout::kLargestPairedBlock];
  for (const float* const end = from + depth; from < end; from += rounding.group) {
    const float scale = round_group(floats, from, rounding, bytes, to, stride);
    to += group_words;
    if (!rounding.is_twice) continue;
    for (int64_t at = 0; at < rounding.group; at += hn::Lanes(floats)) {
      const auto rounded = hn::PromoteTo(hn::RebindToSigned<Floats>(),
                                         hn::LoadU(hn::Rebind<int8_t, Floats>(), bytes + at));
      hn::StoreU(hn::NegMulAdd(hn::ConvertTo(floats, rounded), hn::Set(floats, scale),
                               hn::LoadU(floats, from + at)),
                 floats, remainders + at);
    }
    round_group(floats, remainders, rounding, bytes, to, stride);
    to += group_words;
  }
}

void round_bands(MatrixView<float> left, int64_t rows, int64_t depth, Rounding rounding,
                 int32_t* to) {
  const int64_t row_words = rounding.words_in_row(depth);
  for (int64_t first = 0; first < rows; first += kBandRows, to += kBandRows * row_words) {
    const int64_t height = band_height(rows - first, kBandRows);
    if (first + height > rows) std::fill_n(to, height * row_words, 0);
    for (int64_t row = first; row < std::min(first + height, rows); ++row) {
      int32_t* const start = to + (row - first);
      if (rounding.group % kLanes == 0) {
        round_row(Tag(), left.at(row, 0), depth, rounding, start, height);
        continue;
      }
      round_row(hn::CappedTag<float, PanelLayout::kLeastBlock>(), left.at(row, 0), depth, rounding,
                start, height);
    }
  }
}

}  // namespace streams

using streams::round_bands;

}  // namespace troupe::core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace troupe::core {

HWY_EXPORT(round_bands);

Rounding Rounding::for_layout(const PanelLayout& right) {
  if (right.block_format == nullptr) return {right.block};
  return {right.block_format->group, right.block_format->zero, right.block_format->rounds_twice};
}

Tensor round_rows(MatrixView<float> left, int64_t rows, const PanelLayout& right) {
  const Rounding rounding = Rounding::for_layout(right);
  const int64_t depth = right.depth;
  const int64_t parts = (rows + kHighestBand - 1) / kHighestBand;
  Tensor rounded(kInt32, {parts * kHighestBand, rounding.words_in_row(depth)});
  parallel_for(parts, kHighestBand * depth, [&](int64_t begin, int64_t end) {
    const int64_t first = begin * kHighestBand;
    HWY_DYNAMIC_DISPATCH(round_bands)
    (left.from(first, 0), std::min(end * kHighestBand, rows) - first, depth, rounding,
     rounded.mutable_data<int32_t>() + first * rounded.dim(1));
  });
  return rounded;
}

}  // namespace troupe::core
#endif
