#include "compute/kernels/narrow_panels.hpp"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "compute/kernels/narrow_panels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace troupe::core::HWY_NAMESPACE {
namespace narrow {

namespace hn = hwy::HWY_NAMESPACE;
using Tag = hn::CappedTag<float, kPanelWidth>;
using WordTag = hn::RebindToSigned<Tag>;
using Vector = hn::Vec<Tag>;
using Words = hn::Vec<WordTag>;

constexpr int kLanes = hn::MaxLanes(Tag());
constexpr int64_t kLineBytes = PanelLayout::kLineBytes;
constexpr int64_t kHalfLineBytes = kLineBytes / 2;
// Enough sums to hide the latency of a multiply-add, and enough streams to keep memory busy.
constexpr int kVectors = std::min(8, 64 / kLanes);
constexpr int64_t kTileColumns = kVectors * kLanes;
constexpr int64_t kBytesAhead = 1024;

// The sums stay in registers only if every loop over them is unrolled.
// NOLINTBEGIN(bugprone-macro-parentheses): `index` is declared.
#define TROUPE_EACH(index, count) \
  _Pragma("GCC unroll 8") for (int index = 0; index < (count); ++index)
// NOLINTEND(bugprone-macro-parentheses)

// One vector of a panel's columns. Offsets are in bytes from the start of the panel.
struct Lanes {
  const std::byte* panel;
  int64_t first;

  template <class T>
  HWY_INLINE auto load(int64_t offset) const {
    return hn::LoadU(hn::Rebind<T, Tag>(), reinterpret_cast<const T*>(panel + offset) + first);
  }

  HWY_INLINE Vector zeros(int64_t offset, bool real) const {
    if (real) return load<float>(offset);
    return hn::ConvertTo(Tag(), hn::PromoteTo(WordTag(), load<uint8_t>(offset)));
  }
};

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
      TROUPE_EACH(i, kPerWord) {
        const Words codes = hn::And(hn::ShiftRightSame(words, i * kBits), mask);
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

// The columns that are summed together. Past the matrix's end, its last vector is repeated.
struct Tile {
  Lanes lanes[kVectors];
  int64_t panel_bytes;

  // Near a panel's end, what comes next is the start of a panel of the next tile.
  HWY_INLINE void prefetch(int64_t offset) const {
    offset += kBytesAhead;
    if (offset >= panel_bytes) offset += (panel_count(kTileColumns) - 1) * panel_bytes;
    TROUPE_EACH(v, kVectors) {
      if (v * kLanes % kPanelWidth == 0) __builtin_prefetch(lanes[v].panel + offset);
    }
  }
};

template <class Half>
void sum_halves(const Tile& tile, const PanelLayout& layout, const float* row, float* out) {
  Vector sums[kVectors];
  TROUPE_EACH(v, kVectors) sums[v] = hn::Zero(Tag());
  for (int64_t step = 0; step < layout.depth; ++step) {
    if (step % 2 == 0) tile.prefetch(step * kHalfLineBytes);
    const Vector element = hn::Set(Tag(), row[step]);
    TROUPE_EACH(v, kVectors) {
      const Vector weights = hn::PromoteTo(Tag(), tile.lanes[v].load<Half>(step * kHalfLineBytes));
      sums[v] = hn::MulAdd(element, weights, sums[v]);
    }
  }
  TROUPE_EACH(v, kVectors) hn::StoreU(sums[v], Tag(), out + v * kLanes);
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
void sum_codes(const Tile& tile, const PanelLayout& layout, const float* row, float* out) {
  constexpr int kPerHalf = 16 / kBits;
  const float* const end = row + layout.depth;
  const int64_t zeros_offset = layout.zeros_offset();
  const int64_t block_bytes = layout.block_bytes();
  const float* block_sum = end;
  Vector totals[kVectors];
  TROUPE_EACH(v, kVectors) totals[v] = hn::Zero(Tag());
  for (int64_t start = 0; row != end; start += block_bytes) {
    tile.prefetch(start);
    const Vector less = hn::Set(Tag(), -*block_sum++);
    Vector sums[kVectors];
    TROUPE_EACH(v, kVectors)
    sums[v] = hn::Mul(less, tile.lanes[v].zeros(start + zeros_offset, layout.real_zeros));
    for (int64_t line = start + kLineBytes; line < start + zeros_offset; line += kLineBytes) {
      tile.prefetch(line);
      TROUPE_EACH(v, kVectors) {
        const Words low = tile.lanes[v].load<int32_t>(line);
        const Words high = hn::ShiftRight<16>(low);
        TROUPE_EACH(i, 2 * kPerHalf) {
          const Words mask = hn::Set(WordTag(), ((1 << kBits) - 1) << i % kPerHalf * kBits);
          const Vector codes = hn::ConvertTo(Tag(), hn::And(i < kPerHalf ? low : high, mask));
          sums[v] = hn::MulAdd(hn::Set(Tag(), row[i]), codes, sums[v]);
        }
      }
      row += 2 * kPerHalf;
    }
    tile.prefetch(start + zeros_offset);
    TROUPE_EACH(v, kVectors)
    totals[v] = hn::MulAdd(sums[v], tile.lanes[v].load<float>(start), totals[v]);
  }
  TROUPE_EACH(v, kVectors) hn::StoreU(totals[v], Tag(), out + v * kLanes);
}

#undef TROUPE_EACH

using TileSum = void (*)(const Tile&, const PanelLayout&, const float*, float*);

HWY_INLINE TileSum tile_sum(PanelFormat format) {
  if (format == PanelFormat::kHalves) return &sum_halves<hwy::float16_t>;
  if (format == PanelFormat::kBrainFloats) return &sum_halves<hwy::bfloat16_t>;
  if (format == PanelFormat::kByteCodes) return &sum_codes<8>;
  return &sum_codes<4>;
}

void sum_few_rows(MatrixView<float> left, int64_t rows, const PackedPanels& right, int64_t panels,
                  float* sums) {
  const PanelLayout& layout = right.layout;
  const int64_t stride = layout.depth + (layout.has_codes() ? layout.depth / layout.block : 0);
  Tensor prepared(kFloat32, {rows, stride});
  for (int64_t row = 0; row < rows; ++row) {
    float* copy = prepared.mutable_data<float>() + row * stride;
    std::copy_n(left.at(row, 0), layout.depth, copy);
    if (layout.has_codes()) prepare_for_codes(layout, copy);
  }

  const int64_t columns = panels * kPanelWidth;
  Tile tile = {.panel_bytes = layout.panel_bytes()};
  for (int64_t first = 0; first < columns; first += kTileColumns) {
    for (int v = 0; v < kVectors; ++v) {
      const int64_t column = std::min(first + v * kLanes, columns - kLanes);
      tile.lanes[v] = {right.data + column / kPanelWidth * tile.panel_bytes, column % kPanelWidth};
    }
    for (int64_t row = 0; row < rows; ++row) {
      float out[kTileColumns];
      tile_sum(layout.format)(tile, layout, prepared.data<float>() + row * stride, out);
      std::copy_n(out, std::min(kTileColumns, columns - first), sums + row * columns + first);
    }
  }
}

}  // namespace narrow

using narrow::sum_few_rows;
using narrow::widen_part;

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

void sum_narrow_rows(MatrixView<float> left, int64_t rows, const PackedPanels& right,
                     int64_t panels, float* sums) {
  HWY_DYNAMIC_DISPATCH(sum_few_rows)(left, rows, right, panels, sums);
}

}  // namespace troupe::core
#endif
