#include "compute/kernels/rounded_rows.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#ifndef HWY_WANT_AVX3_DL
#define HWY_WANT_AVX3_DL
#endif
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "compute/kernels/rounded_rows.cpp"
#include <hwy/foreach_target.h>

#include "compute/kernels/byte_dots-inl.hpp"
#include "compute/kernels/panel_streams-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace troupe::core::HWY_NAMESPACE {
namespace streams {

// A tile has an integer and a float sum for each vector, and those fill the registers.
constexpr int kRoundedTileRows = HWY_TARGET <= HWY_AVX3 ? 6 : 3;
constexpr int kRoundedTileVectors = 2;
// A single row is bound by memory.
constexpr int kRoundedRowVectors = 8;
constexpr int64_t kMostRowsRoundedSingly = 2;

// A rounded block is words: its scale and the sum of its bytes as floats, and then those bytes.
// The rows of a tile take turns, word by word.
enum RoundedWord { kScaleWord, kSumWord, kFirstByteWord };

constexpr int64_t words_in_block(int64_t block) {
  return kFirstByteWord + block / static_cast<int64_t>(sizeof(int32_t));
}

// An element that is not finite makes the scale so.
HWY_INLINE void round_block(const float* from, int64_t count, int32_t* to, int64_t stride) {
  constexpr float kLargestByte = 127;
  constexpr float kLeastMagnitude = 0x1p-120F;  // whose inverse, in bytes, is still finite
  const hn::CappedTag<float, PanelLayout::kLeastBlock> floats;
  const hn::RebindToSigned<decltype(floats)> integers;
  const hn::Rebind<int8_t, decltype(floats)> bytes;
  const int64_t lanes = hn::Lanes(floats);

  // As integers, magnitudes keep their order, and NaN is the largest.
  auto magnitudes = hn::BitCast(integers, hn::Set(floats, kLeastMagnitude));
  for (int64_t at = 0; at < count; at += lanes)
    magnitudes = hn::Max(magnitudes, hn::BitCast(integers, hn::Abs(hn::LoadU(floats, from + at))));
  const auto largest = hn::BitCast(floats, hn::MaxOfLanes(integers, magnitudes));
  const auto factor = hn::Div(hn::Set(floats, kLargestByte), largest);

  int8_t rounded[PanelLayout::kLargestPairedBlock];
  auto sum = hn::Zero(floats);
  for (int64_t at = 0; at < count; at += lanes) {
    const auto codes = hn::NearestInt(hn::Mul(hn::LoadU(floats, from + at), factor));
    sum = hn::Add(sum, hn::ConvertTo(floats, codes));
    hn::StoreU(hn::DemoteTo(bytes, codes), bytes, rounded + at);
  }
  to[kScaleWord * stride] = std::bit_cast<int32_t>(hn::GetLane(largest) / kLargestByte);
  to[kSumWord * stride] = std::bit_cast<int32_t>(hn::GetLane(hn::SumOfLanes(floats, sum)));
  to += kFirstByteWord * stride;
  for (int64_t at = 0; at < count; at += sizeof *to, to += stride)
    std::memcpy(to, rounded + at, sizeof *to);
}

HWY_INLINE Vector float_in(const int32_t& word) {
  return hn::BitCast(Tag(), hn::Set(WordTag(), word));
}

template <int kRows, class Tile>
HWY_NOINLINE void sum_rounded_tile(const Tile& tile, const PanelLayout& layout, const int32_t* left,
                                   int64_t rows, float* out, int64_t out_stride) {
  constexpr int kVectors = Tile::kVectors;
  const Words low_nibbles = hn::Set(WordTag(), 0x0F0F0F0F);
  const int64_t zeros_offset = layout.zeros_offset();
  const int64_t block_bytes = layout.block_bytes();
  const int64_t panel_bytes = layout.panel_bytes();
  const int64_t ahead = kRows == 1 ? kBytesAhead : panel_bytes;
  Vector totals[kRows][kVectors];
  TROUPE_UNROLLED(r, kRows) TROUPE_UNROLLED(v, kVectors) totals[r][v] = hn::Zero(Tag());
  for (int64_t start = 0; start < panel_bytes; start += block_bytes) {
    tile.prefetch(start + ahead);
    const int32_t* const block = left;
    left += kFirstByteWord * kRows;
    Words sums[kRows][kVectors];
    TROUPE_UNROLLED(r, kRows) TROUPE_UNROLLED(v, kVectors) sums[r][v] = hn::Zero(WordTag());
    int64_t line = start + kLineBytes;
    do {
      tile.prefetch(line + ahead);
      Words codes[kVectors][2];
      TROUPE_UNROLLED(v, kVectors) {
        const Words words = tile[v].template load<int32_t>(line);
        codes[v][0] = hn::And(words, low_nibbles);
        codes[v][1] = hn::And(hn::ShiftRight<4>(words), low_nibbles);
      }
      TROUPE_UNROLLED(r, kRows) {
        const Words bytes[2] = {hn::Set(WordTag(), left[r]), hn::Set(WordTag(), left[kRows + r])};
        TROUPE_UNROLLED(v, kVectors)
        sums[r][v] = byte_dots::add_nibble_dots(sums[r][v], codes[v], bytes);
      }
      left += 2 * kRows;
      line += kLineBytes;
    } while (line < start + zeros_offset);
    tile.prefetch(line + ahead);
    TROUPE_UNROLLED(v, kVectors) {
      const Vector zeros = tile[v].zeros(line, layout.real_zeros);
      const Vector scales = tile[v].template load<float>(start);
      TROUPE_UNROLLED(r, kRows) {
        const Vector sum = hn::NegMulAdd(zeros, float_in(block[kSumWord * kRows + r]),
                                         hn::ConvertTo(Tag(), sums[r][v]));
        const Vector scale = hn::Mul(scales, float_in(block[kScaleWord * kRows + r]));
        totals[r][v] = hn::MulAdd(sum, scale, totals[r][v]);
      }
    }
  }
  TROUPE_UNROLLED(r, kRows) {
    if (r < rows) tile.store(totals[r], out + r * out_stride);
  }
}

template <int kRows, class Tile>
void sum_in_rounded_tiles(MatrixView<float> left, int64_t rows, const PackedPanels& right,
                          int64_t panels, float* sums) {
  const PanelLayout& layout = right.layout;
  const int64_t row_words = layout.depth / layout.block * words_in_block(layout.block);
  const int64_t padded_rows = (rows + kRows - 1) / kRows * kRows;
  Tensor rounded(kInt32, {padded_rows, row_words});
  auto* const words = rounded.mutable_data<int32_t>();
  if (padded_rows > rows)
    std::fill_n(words + (padded_rows - kRows) * row_words, kRows * row_words, 0);
  for (int64_t row = 0; row < rows; ++row) {
    int32_t* to = words + row / kRows * kRows * row_words + row % kRows;
    for (int64_t step = 0; step < layout.depth; step += layout.block) {
      round_block(left.at(row, step), layout.block, to, kRows);
      to += words_in_block(layout.block) * kRows;
    }
  }

  const int64_t columns = panels * kPanelWidth;
  for (int64_t index = 0; index < Tile::count(panels); ++index) {
    const Tile tile(right, panels, index);
    for (int64_t row = 0; row < rows; row += kRows)
      sum_rounded_tile<kRows>(tile, layout, words + row * row_words, rows - row,
                              sums + row * columns, columns);
  }
}

void round_and_sum(MatrixView<float> left, int64_t rows, const PackedPanels& right, int64_t panels,
                   float* sums) {
  if (rows <= kMostRowsRoundedSingly)
    sum_in_rounded_tiles<1, Tile<kRoundedRowVectors>>(left, rows, right, panels, sums);
  else
    sum_in_rounded_tiles<kRoundedTileRows, Tile<kRoundedTileVectors>>(left, rows, right, panels,
                                                                      sums);
}

}  // namespace streams

using streams::round_and_sum;

}  // namespace troupe::core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace troupe::core {

HWY_EXPORT(round_and_sum);

void sum_rounded_rows(MatrixView<float> left, int64_t rows, const PackedPanels& right,
                      int64_t panels, float* sums) {
  HWY_DYNAMIC_DISPATCH(round_and_sum)(left, rows, right, panels, sums);
}

}  // namespace troupe::core
#endif
