#include "compute/kernels/streamed_rows.hpp"

#include <algorithm>
#include <type_traits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "compute/kernels/streamed_rows.cpp"
#include <hwy/foreach_target.h>

#include "base/rounding.hpp"
#include "compute/kernels/panel_streams-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace troupe::core::HWY_NAMESPACE {
namespace streams {

constexpr int kMostStreamedRows = kHasManyRegisters ? 8 : 4;

// The rows of one tile, over one block of depth.
template <int kRows>
struct LeftRows {
  const float* rows[kRows];
  int64_t first_step;
  int64_t end_step;
};

template <class Real>
struct RealWeights {
  // More streams than these only crowd the first-level cache. Together they must have this much on
  // its way to keep memory busy.
  static constexpr int kMostStreams = 4;
  static constexpr int64_t kBytesOnTheirWay = 8192;

  // As many sums as the registers hold.
  static constexpr int vectors_for(int rows) {
    return std::min(kMostStreams * kVectorsInPanel,
                    (kHasManyRegisters ? 30 : 14) / (rows + (rows > 1 ? 1 : 0)));
  }

  template <int kRows, class Tile>
  static HWY_INLINE void add(const Tile& tile, const PanelLayout&, const LeftRows<kRows>& left,
                             Vector (&sums)[kRows][Tile::kVectors]) {
    constexpr int64_t kStepBytes = kPanelWidth * sizeof(Real);
    for (int64_t step = left.first_step; step < left.end_step; ++step) {
      const int64_t offset = step * kStepBytes;
      if (offset % kLineBytes == 0) tile.prefetch(offset + kBytesOnTheirWay / Tile::kPanels);
      Vector weights[Tile::kVectors];
      TROUPE_UNROLLED(v, Tile::kVectors) {
        if constexpr (std::is_same_v<Real, float>)
          weights[v] = tile[v].template load<Real>(offset);
        else
          weights[v] = hn::PromoteTo(Tag(), tile[v].template load<Real>(offset));
      }
      TROUPE_UNROLLED(r, kRows) {
        const Vector element = hn::Set(Tag(), left.rows[r][step]);
        TROUPE_UNROLLED(v, Tile::kVectors) sums[r][v] = hn::MulAdd(element, weights[v], sums[r][v]);
      }
    }
  }
};

template <int kBits>
struct CodedWeights {
  // Each vector has its words, its scale and its zero in registers too.
  static constexpr int vectors_for(int rows) {
    return std::max((kHasManyRegisters ? 26 : 12) / (rows + 4), 1);
  }

  // A code is masked where it lies in its half of the word. The multiply-add that takes the zero
  // off divides by that place's value, which saves a shift and rounds no differently.
  template <int kRows, class Tile>
  static HWY_INLINE void add(const Tile& tile, const PanelLayout& layout,
                             const LeftRows<kRows>& left, Vector (&sums)[kRows][Tile::kVectors]) {
    constexpr int kPerHalf = 16 / kBits;
    constexpr int kPerWord = 2 * kPerHalf;
    const int64_t zeros_offset = layout.zeros_offset();
    const int64_t block_bytes = layout.block_bytes();
    int64_t step = left.first_step;
    for (int64_t block = step / layout.block; step < left.end_step; ++block) {
      const int64_t start = block * block_bytes;
      tile.prefetch(start + kBytesAhead);
      tile.prefetch(start + zeros_offset + kBytesAhead);
      Vector scales[Tile::kVectors];
      Vector zeros[Tile::kVectors];
      TROUPE_UNROLLED(v, Tile::kVectors) {
        scales[v] = tile[v].template load<float>(start);
        zeros[v] = tile[v].zeros(start + zeros_offset, layout.real_zeros);
      }
      const int64_t stop = std::min(left.end_step, (block + 1) * layout.block);
      int64_t line = start + (1 + (step - block * layout.block) / kPerWord) * kLineBytes;
      for (; step < stop; step += kPerWord, line += kLineBytes) {
        tile.prefetch(line + kBytesAhead);
        Words words[Tile::kVectors];
        TROUPE_UNROLLED(v, Tile::kVectors) words[v] = tile[v].template load<int32_t>(line);
        TROUPE_UNROLLED(i, kPerWord) {
          const int shift = i % kPerHalf * kBits;
          const Words mask = hn::Set(WordTag(), ((1 << kBits) - 1) << shift);
          const Vector unit = hn::Set(Tag(), 1.0F / (1 << shift));
          TROUPE_UNROLLED(v, Tile::kVectors) {
            if (i == kPerHalf) words[v] = hn::ShiftRight<16>(words[v]);
            const Vector placed = hn::ConvertTo(Tag(), hn::And(words[v], mask));
            const Vector weight = hn::Mul(hn::MulSub(placed, unit, zeros[v]), scales[v]);
            TROUPE_UNROLLED(r, kRows)
            sums[r][v] = hn::MulAdd(hn::Set(Tag(), left.rows[r][step + i]), weight, sums[r][v]);
          }
        }
      }
    }
  }
};

struct Float8Weights {
  // Each vector has its weights and its scale in registers too.
  static constexpr int vectors_for(int rows) {
    return std::max((kHasManyRegisters ? 30 : 13) / (rows + 2), 1);
  }

  template <int kRows, class Tile>
  static HWY_INLINE void add(const Tile& tile, const PanelLayout& layout,
                             const LeftRows<kRows>& left, Vector (&sums)[kRows][Tile::kVectors]) {
    const int64_t block_bytes = layout.block_bytes();
    int64_t step = left.first_step;
    for (int64_t block = step / layout.block; step < left.end_step; ++block) {
      const int64_t start = block * block_bytes;
      tile.prefetch(start + kBytesAhead);
      Vector scales[Tile::kVectors];
      TROUPE_UNROLLED(v, Tile::kVectors) scales[v] = tile[v].float8_scales(start);
      const int64_t stop = std::min(left.end_step, (block + 1) * layout.block);
      int64_t offset = start + kLineBytes + (step - block * layout.block) * kPanelWidth;
      for (; step < stop; ++step, offset += kPanelWidth) {
        if (offset % kLineBytes == 0) tile.prefetch(offset + kBytesAhead);
        TROUPE_UNROLLED(v, Tile::kVectors) {
          const Vector weight = hn::Mul(tile[v].float8s(offset), scales[v]);
          TROUPE_UNROLLED(r, kRows)
          sums[r][v] = hn::MulAdd(hn::Set(Tag(), left.rows[r][step]), weight, sums[r][v]);
        }
      }
    }
  }
};

// Past the last row, that one is summed again.
template <class Weights, int kRows>
HWY_NOINLINE void sum_in_tiles(MatrixView<float> left, int64_t rows, const PackedPanels& right,
                               int64_t panels, float* out) {
  using Columns = Tile<Weights::vectors_for(kRows)>;
  const int64_t depth = right.layout.depth;
  const int64_t panel_bytes = right.layout.panel_bytes();
  const int64_t block_depth = summed_depth(depth);
  for (int64_t index = 0; index < Columns::count(panels); ++index) {
    const Columns tile(right.data, panel_bytes, panels, index);
    int64_t step = 0;
    do {
      for (int64_t row = 0; row < rows; row += kRows) {
        LeftRows<kRows> some = {{}, step, std::min(step + block_depth, depth)};
        Vector sums[kRows][Columns::kVectors];
        TROUPE_UNROLLED(r, kRows) {
          some.rows[r] = left.at(std::min(row + r, rows - 1), 0);
          TROUPE_UNROLLED(v, Columns::kVectors) sums[r][v] = hn::Zero(Tag());
        }
        Weights::add(tile, right.layout, some, sums);
        TROUPE_UNROLLED(r, kRows) {
          if (row + r >= rows) break;
          float* const totals = out + (row + r) * panels * kPanelWidth;
          if (step > 0) tile.add_earlier(sums[r], totals);
          tile.store(sums[r], totals);
        }
      }
      step += block_depth;
    } while (step < depth);
  }
}

// In the lowest tiles that take all rows in as few passes as the highest do.
template <class Weights, int kRows = kMostStreamedRows>
HWY_INLINE void sum_with(MatrixView<float> left, int64_t rows, const PackedPanels& right,
                         int64_t panels, float* sums) {
  constexpr int kLower = kRows > 2 ? kRows - 2 : 1;
  const int64_t passes = divide_up(rows, kMostStreamedRows);
  if constexpr (kRows > 1)
    if (rows <= passes * kLower) return sum_with<Weights, kLower>(left, rows, right, panels, sums);
  sum_in_tiles<Weights, kRows>(left, rows, right, panels, sums);
}

void sum_few_rows(MatrixView<float> left, int64_t rows, const PackedPanels& right, int64_t panels,
                  float* sums) {
  switch (right.layout.format) {
    case PanelFormat::kFloats:
      return sum_with<RealWeights<float>>(left, rows, right, panels, sums);
    case PanelFormat::kHalves:
      return sum_with<RealWeights<hwy::float16_t>>(left, rows, right, panels, sums);
    case PanelFormat::kBrainFloats:
      return sum_with<RealWeights<hwy::bfloat16_t>>(left, rows, right, panels, sums);
    case PanelFormat::kScaledFloat8:
      return sum_with<Float8Weights>(left, rows, right, panels, sums);
    case PanelFormat::kByteCodes:
      return sum_with<CodedWeights<8>>(left, rows, right, panels, sums);
    default:
      return sum_with<CodedWeights<4>>(left, rows, right, panels, sums);
  }
}

}  // namespace streams

using streams::sum_few_rows;

}  // namespace troupe::core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace troupe::core {

HWY_EXPORT(sum_few_rows);

void sum_streamed_rows(MatrixView<float> left, int64_t rows, const PackedPanels& right,
                       int64_t panels, float* sums) {
  HWY_DYNAMIC_DISPATCH(sum_few_rows)(left, rows, right, panels, sums);
}

}  // namespace troupe::core
#endif
