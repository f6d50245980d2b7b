#include "compute/kernels/code_products.hpp"

#include <utility>

#include "compute/kernels/rounded_rows.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "compute/kernels/code_products.cpp"
#include <hwy/foreach_target.h>

#include "compute/kernels/code_readers-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace troupe::core::HWY_NAMESPACE {
namespace streams {

constexpr int kVectorsAtOnce = 2;
using CodeTile = Tile<kVectorsAtOnce>;
// Two streams must each have this much on its way to keep memory busy.
constexpr int64_t kCodeBytesAhead = 4096;

template <class T, int kRows>
using ForEachSum = T[kRows][kVectorsAtOnce];

// One band of rows by one tile of columns.
struct Pass {
  const int32_t* left;
  int64_t rows;  // without the padding
  float* out;
  int64_t out_stride;
  // While it reads a panel's byte i, it fetches byte ahead + (i >> slowness).
  int64_t ahead;
  int slowness;
};

// Where a pass has got to. Offsets are in bytes from the start of each panel.
struct Position {
  Lanes lanes[kVectorsAtOnce];
  const int32_t* left;
  int64_t block = 0;
  int64_t run = 0;
};

template <int kLines>
HWY_INLINE void fetch_lines(const CodeTile& tile, const Pass& pass, int64_t offset) {
  TROUPE_UNROLLED(line, kLines)
  tile.prefetch(pass.ahead + ((offset + line * kLineBytes) >> pass.slowness));
}

HWY_INLINE Vector float_in(const int32_t& word) {
  return hn::BitCast(Tag(), hn::Set(WordTag(), word));
}

// Adds the dot products of a run's quads from kFirst to kEnd.
template <class Codes, int kRows, int kFirst, int kEnd>
HWY_INLINE void add_quads(Position& at, ForEachSum<Words, kRows>& sums) {
  constexpr int kAtOnce = Codes::kHasLargeLevels ? 1 : 2;
  Words levels[kVectorsAtOnce][kAtOnce];
  TROUPE_UNROLLED(v, kVectorsAtOnce)
  TROUPE_UNROLLED(i, kAtOnce) levels[v][i] = Codes::levels(at.lanes[v], at.run, kFirst + i);
  TROUPE_UNROLLED(r, kRows) {
    Words bytes[kAtOnce];
    TROUPE_UNROLLED(i, kAtOnce) bytes[i] = hn::Set(WordTag(), at.left[i * kRows + r]);
    TROUPE_UNROLLED(v, kVectorsAtOnce) {
      if constexpr (Codes::kHasLargeLevels)
        sums[r][v] = Codes::Dots::add_large(sums[r][v], levels[v][0], bytes[0]);
      else
        sums[r][v] = Codes::Dots::add_small(sums[r][v], levels[v], bytes);
    }
  }
  at.left += kAtOnce * kRows;
  if constexpr (kFirst + kAtOnce < kEnd) add_quads<Codes, kRows, kFirst + kAtOnce, kEnd>(at, sums);
}

// Adds one group, scaled, to the totals. kPart is its place among those that share a run.
template <class Codes, int kRows, int kPart>
HWY_INLINE void add_group(const Codes& codes, const CodeTile& tile, const Pass& pass, Position& at,
                          int64_t group, ForEachSum<Vector, kRows>& totals) {
  constexpr int kQuads = Codes::kQuadsInRun / Codes::kGroupsInRun;
  const int32_t* const row_scales = at.left + kScaleWord * kRows;
  const int32_t* const row_offsets = at.left + kOffsetWord * kRows;
  at.left += kFirstByteWord * kRows;
  ForEachSum<Words, kRows> sums;
  TROUPE_UNROLLED(r, kRows)
  TROUPE_UNROLLED(v, kVectorsAtOnce)
  sums[r][v] = hn::Set(WordTag(), Codes::kStartsAtOffset ? row_offsets[r] : 0);

  int64_t runs_left = codes.runs_in_group;
  do {
    if constexpr (kPart == 0) fetch_lines<Codes::kRunLines>(tile, pass, at.run);
    add_quads<Codes, kRows, kPart * kQuads, (kPart + 1) * kQuads>(at, sums);
    if constexpr (kPart + 1 == Codes::kGroupsInRun) at.run += Codes::kRunLines * kLineBytes;
  } while (--runs_left > 0);

  Vector scales[kVectorsAtOnce];
  Vector minima[kVectorsAtOnce];
  TROUPE_UNROLLED(v, kVectorsAtOnce) {
    scales[v] = codes.scale(at.lanes[v], at.block, group);
    if constexpr (Codes::kHasMinima) minima[v] = codes.minimum(at.lanes[v], at.block, group);
  }
  TROUPE_UNROLLED(r, kRows) {
    TROUPE_UNROLLED(v, kVectorsAtOnce) {
      const Vector scale = hn::Mul(scales[v], float_in(row_scales[r]));
      Vector total = hn::MulAdd(hn::ConvertTo(Tag(), sums[r][v]), scale, totals[r][v]);
      if constexpr (Codes::kHasMinima)
        total = hn::MulAdd(minima[v], float_in(row_offsets[r]), total);
      totals[r][v] = total;
    }
  }
}

template <class Codes, int kRows>
HWY_NOINLINE void sum_pass(const CodeTile tile, int first_vector, const PanelLayout& layout,
                           const Pass pass) {
  const Codes codes(layout);
  const int64_t panel_bytes = layout.panel_bytes();
  if constexpr (CodeTile::kVectors == kVectorsAtOnce) first_vector = 0;
  Position at = {{tile[first_vector], tile[first_vector + 1]}, pass.left};
  ForEachSum<Vector, kRows> totals;
  TROUPE_UNROLLED(r, kRows) TROUPE_UNROLLED(v, kVectorsAtOnce) totals[r][v] = hn::Zero(Tag());
  for (; at.block < panel_bytes; at.block += codes.block_bytes) {
    fetch_lines<Codes::first_run / kLineBytes + 1>(tile, pass, at.block);
    at.run = at.block + Codes::first_run;
#pragma GCC unroll 1
    for (int64_t group = 0; group < codes.groups_in_block; group += Codes::kGroupsInRun) {
      add_group<Codes, kRows, 0>(codes, tile, pass, at, group, totals);
      if constexpr (Codes::kRoundsTwice) {
        at.run -= Codes::kRunLines * kLineBytes;
        add_group<Codes, kRows, 0>(codes, tile, pass, at, group, totals);
      }
      if constexpr (Codes::kGroupsInRun == 2)
        add_group<Codes, kRows, 1>(codes, tile, pass, at, group + 1, totals);
    }
  }
  TROUPE_UNROLLED(r, kRows) {
    if (r >= pass.rows) break;
    TROUPE_UNROLLED(v, kVectorsAtOnce)
    hn::StoreU(totals[r][v], Tag(), pass.out + r * pass.out_stride + tile.column(first_vector + v));
  }
}

using PassFunction = void (*)(CodeTile, int, const PanelLayout&, Pass);

template <class Codes, int kRows = kBandRows>
PassFunction pass_function_of(int64_t height) {
  if constexpr (kRows > 1)
    if (height < kRows) return pass_function_of<Codes, kRows / 2>(height);
  return sum_pass<Codes, kRows>;
}

template <class Dots, size_t... kIndices>
PassFunction pass_function(const PanelLayout& layout, int64_t height,
                           std::index_sequence<kIndices...>) {
  constexpr PassFunction (*kChoosers[])(int64_t) = {
      pass_function_of<BlockCodes<Dots, kIndices>>...};
  if (layout.block_format != nullptr) return kChoosers[layout.block_format - kBlockFormats](height);
  if (layout.block % BlockFormat::kRunWeights == 0)
    return pass_function_of<PairedNibbles<Dots, 4>>(height);
  return pass_function_of<PairedNibbles<Dots, 1>>(height);
}

void sum_in_passes(MatrixView<int32_t> left, int64_t rows, const PackedPanels& right,
                   int64_t panels, float* sums) {
  const auto function_for = [&](int64_t rows_left) {
    return byte_dots::with_byte_dots([&]<class Dots>(Dots) {
      return pass_function<Dots>(right.layout, band_height(rows_left, kBandRows),
                                 std::make_index_sequence<std::size(kBlockFormats)>());
    });
  };
  const int64_t bands = (rows + kBandRows - 1) / kBandRows;
  const PassFunction whole_band = function_for(kBandRows);
  const PassFunction last_band = function_for(rows - (bands - 1) * kBandRows);
  const int64_t columns = panels * kPanelWidth;
  const int64_t panel_bytes = right.layout.panel_bytes();
  // Only the first band waits for memory, so the bands share the fetching of the next tile.
  const int slowness = std::bit_width<uint64_t>(bands) - 1;
  for (int64_t index = 0; index < CodeTile::count(panels); ++index) {
    const CodeTile tile(right, panels, index);
    for (int64_t band = 0; band < bands; ++band) {
      const int64_t row = band * kBandRows;
      const int64_t ahead =
          bands == 1 ? kCodeBytesAhead : panel_bytes + (band * panel_bytes >> slowness);
      const Pass pass = {left.at(row, 0), rows - row, sums + row * columns,
                         columns,         ahead,      slowness};
      for (int vector = 0; vector < CodeTile::kVectors; vector += kVectorsAtOnce)
        (band + 1 < bands ? whole_band : last_band)(tile, vector, right.layout, pass);
    }
  }
}

}  // namespace streams

using streams::sum_in_passes;

}  // namespace troupe::core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace troupe::core {

HWY_EXPORT(sum_in_passes);

void sum_code_products(MatrixView<int32_t> left, int64_t rows, const PackedPanels& right,
                       int64_t panels, float* sums) {
  HWY_DYNAMIC_DISPATCH(sum_in_passes)(left, rows, right, panels, sums);
}

}  // namespace troupe::core
#endif
