#include "compute/kernels/narrow_panels.hpp"

#include <algorithm>
#include <type_traits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "compute/kernels/narrow_panels.cpp"
#include <hwy/foreach_target.h>

#include "compute/kernels/panel_streams-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace troupe::core::HWY_NAMESPACE {
namespace streams {

constexpr int64_t kHalfLineBytes = kLineBytes / 2;

template <class Half>
void widen_halves(const Lanes& lanes, int64_t step, int64_t depth, float* to) {
  for (int64_t i = 0; i < depth; ++i)
    hn::StoreU(hn::PromoteTo(Tag(), lanes.load<Half>((step + i) * kHalfLineBytes)), Tag(),
               to + i * kPanelWidth);
}

template <int kBits>
void widen_codes(const Lanes& lanes, const PanelLayout& layout, int64_t step, int64_t depth,
                 float* to) {
  constexpr int kPerWord = 32 / kBits;
  const Words mask = hn::Set(WordTag(), (1 << kBits) - 1);
  const bool is_paired = layout.format == PanelFormat::kPairedNibbles;
  const int64_t end = step + depth;
  for (int64_t block = step / layout.block; step < end; ++block) {
    const int64_t start = block * layout.block_bytes();
    const Vector scale = lanes.load<float>(start);
    const Vector zero = lanes.zeros(start + layout.zeros_offset(), layout.real_zeros);
    const int64_t stop = std::min(end, (block + 1) * layout.block);
    int64_t line = start + (1 + (step - block * layout.block) / kPerWord) * kLineBytes;
    for (; step < stop; step += kPerWord, line += kLineBytes) {
      __builtin_prefetch(lanes.panel + line + kBytesAhead);
      const Words words = lanes.load<int32_t>(line);
      TROUPE_UNROLLED(i, kPerWord) {
        const int place = is_paired ? i % 4 * 2 + i / 4 : i;
        const Words codes = hn::And(hn::ShiftRightSame(words, place * kBits), mask);
        hn::StoreU(hn::Mul(hn::Sub(hn::ConvertTo(Tag(), codes), zero), scale), Tag(), to);
        to += kPanelWidth;
      }
    }
  }
}

void widen_part(const PackedPanels& from, int64_t step, int64_t depth, int64_t column,
                int64_t columns, float* to) {
  for (int64_t done = 0; done < columns; done += kLanes) {
    const Lanes lanes = {from.panel_of(column + done), (column + done) % kPanelWidth};
    float* target = to + done / kPanelWidth * depth * kPanelWidth + done % kPanelWidth;
    if (from.layout.format == PanelFormat::kHalves)
      widen_halves<hwy::float16_t>(lanes, step, depth, target);
    else if (from.layout.format == PanelFormat::kBrainFloats)
      widen_halves<hwy::bfloat16_t>(lanes, step, depth, target);
    else if (from.layout.format == PanelFormat::kByteCodes)
      widen_codes<8>(lanes, from.layout, step, depth, target);
    else
      widen_codes<4>(lanes, from.layout, step, depth, target);
  }
}

// As many sums as the registers hold.
using RealTile = Tile<12>;
using CodeTile = Tile<8>;

template <class Real>
void sum_reals(const RealTile& tile, const PanelLayout& layout, const float* row, float* out) {
  constexpr int kVectors = RealTile::kVectors;
  constexpr int64_t kStepBytes = kPanelWidth * sizeof(Real);
  Vector sums[kVectors];
  TROUPE_UNROLLED(v, kVectors) sums[v] = hn::Zero(Tag());
  for (int64_t step = 0; step < layout.depth; ++step) {
    const int64_t offset = step * kStepBytes;
    if (offset % kLineBytes == 0) tile.prefetch(offset + kBytesAhead);
    const Vector element = hn::Set(Tag(), row[step]);
    TROUPE_UNROLLED(v, kVectors) {
      if constexpr (std::is_same_v<Real, float>)
        sums[v] = hn::MulAdd(element, tile[v].load<Real>(offset), sums[v]);
      else
        sums[v] = hn::MulAdd(element, hn::PromoteTo(Tag(), tile[v].load<Real>(offset)), sums[v]);
    }
  }
  tile.store(sums, out);
}

// A code is masked where it lies in its half of the word, which saves a shift. So each element of
// the row is divided by that place's value. The sum of each block's elements follows the row.
void prepare_for_codes(const PanelLayout& layout, float* row) {
  constexpr int64_t kRun = PanelLayout::kLeastBlock;
  float factors[kRun];
  for (int i = 0; i < kRun; ++i) factors[i] = 1.0F / (1 << i * layout.code_bits() % 16);
  const hn::CappedTag<float, kRun> tag;
  float* block_sum = row + layout.depth;
  for (int64_t first = 0; first < layout.depth; first += layout.block) {
    auto sum = hn::Zero(tag);
    for (int64_t at = first; at < first + layout.block; at += hn::Lanes(tag)) {
      const auto elements = hn::LoadU(tag, row + at);
      sum = hn::Add(sum, elements);
      hn::StoreU(hn::Mul(elements, hn::LoadU(tag, factors + at % kRun)), tag, row + at);
    }
    *block_sum++ = hn::GetLane(hn::SumOfLanes(tag, sum));
  }
}

template <int kBits>
void sum_codes(const CodeTile& tile, const PanelLayout& layout, const float* row, float* out) {
  constexpr int kVectors = CodeTile::kVectors;
  constexpr int kPerHalf = 16 / kBits;
  const float* const end = row + layout.depth;
  const int64_t zeros_offset = layout.zeros_offset();
  const int64_t block_bytes = layout.block_bytes();
  const float* block_sum = end;
  Vector totals[kVectors];
  TROUPE_UNROLLED(v, kVectors) totals[v] = hn::Zero(Tag());
  for (int64_t start = 0; row != end; start += block_bytes) {
    tile.prefetch(start + kBytesAhead);
    const Vector less = hn::Set(Tag(), -*block_sum++);
    Vector sums[kVectors];
    TROUPE_UNROLLED(v, kVectors)
    sums[v] = hn::Mul(less, tile[v].zeros(start + zeros_offset, layout.real_zeros));
    for (int64_t line = start + kLineBytes; line < start + zeros_offset; line += kLineBytes) {
      tile.prefetch(line + kBytesAhead);
      TROUPE_UNROLLED(v, kVectors) {
        const Words low = tile[v].load<int32_t>(line);
        const Words high = hn::ShiftRight<16>(low);
        TROUPE_UNROLLED(i, 2 * kPerHalf) {
          const Words mask = hn::Set(WordTag(), ((1 << kBits) - 1) << i % kPerHalf * kBits);
          const Vector codes = hn::ConvertTo(Tag(), hn::And(i < kPerHalf ? low : high, mask));
          sums[v] = hn::MulAdd(hn::Set(Tag(), row[i]), codes, sums[v]);
        }
      }
      row += 2 * kPerHalf;
    }
    tile.prefetch(start + zeros_offset + kBytesAhead);
    TROUPE_UNROLLED(v, kVectors)
    totals[v] = hn::MulAdd(sums[v], tile[v].load<float>(start), totals[v]);
  }
  tile.store(totals, out);
}

template <class Tile>
void sum_in_tiles(void (*sum)(const Tile&, const PanelLayout&, const float*, float*),
                  MatrixView<float> left, int64_t rows, const PackedPanels& right, int64_t panels,
                  float* sums) {
  for (int64_t index = 0; index < Tile::count(panels); ++index) {
    const Tile tile(right, panels, index);
    for (int64_t row = 0; row < rows; ++row)
      sum(tile, right.layout, left.at(row, 0), sums + row * panels * kPanelWidth);
  }
}

void sum_few_rows(MatrixView<float> left, int64_t rows, const PackedPanels& right, int64_t panels,
                  float* sums) {
  const PanelLayout& layout = right.layout;
  if (!layout.has_codes()) {
    auto* sum = &sum_reals<float>;
    if (layout.format == PanelFormat::kHalves) sum = &sum_reals<hwy::float16_t>;
    if (layout.format == PanelFormat::kBrainFloats) sum = &sum_reals<hwy::bfloat16_t>;
    return sum_in_tiles(sum, left, rows, right, panels, sums);
  }
  const int64_t stride = layout.depth + layout.depth / layout.block;
  Tensor prepared(kFloat32, {rows, stride});
  for (int64_t row = 0; row < rows; ++row) {
    float* copy = prepared.mutable_data<float>() + row * stride;
    std::copy_n(left.at(row, 0), layout.depth, copy);
    prepare_for_codes(layout, copy);
  }
  sum_in_tiles(layout.code_bits() == 8 ? &sum_codes<8> : &sum_codes<4>,
               {prepared.data<float>(), stride}, rows, right, panels, sums);
}

}  // namespace streams

using streams::sum_few_rows;
using streams::widen_part;

}  // namespace troupe::core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace troupe::core {

HWY_EXPORT(widen_part);
HWY_EXPORT(sum_few_rows);

void widen_panels(const PackedPanels& from, int64_t step, int64_t depth, int64_t column,
                  int64_t columns, float* to) {
  HWY_DYNAMIC_DISPATCH(widen_part)(from, step, depth, column, columns, to);
}

void sum_streamed_rows(MatrixView<float> left, int64_t rows, const PackedPanels& right,
                       int64_t panels, float* sums) {
  HWY_DYNAMIC_DISPATCH(sum_few_rows)(left, rows, right, panels, sums);
}

}  // namespace troupe::core
#endif
