#include "compute/kernels/code_products.hpp"

#include <array>
#include <utility>

#include "compute/kernels/rounded_rows.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "compute/kernels/code_products.cpp"
#include <hwy/foreach_target.h>

#include "compute/kernels/band_tiles-inl.hpp"
#include "compute/kernels/code_readers-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace troupe::core::HWY_NAMESPACE {
namespace streams {

template <class T, int kRows>
using ForEachSum = T[kRows][kVectorsAtOnce];

#define TROUPE_EACH_SUM TROUPE_UNROLLED(r, kRows) TROUPE_UNROLLED(v, kVectorsAtOnce)

HWY_INLINE Words in_all_lanes(int32_t word) {
  return hn::Set(WordTag(), word);
}

HWY_INLINE Vector float_in_all_lanes(int32_t word) {
  return hn::BitCast(Tag(), in_all_lanes(word));
}

// Takes a band through a tile, block by block. Where the band has fewer rows, its last is summed
// again.
template <class Codes, int kRows>
class Pass {
  using Dots = typename Codes::Dots;
  static constexpr int kGroupsInRowBlock = std::max(Codes::kGroups / kRowBlocksForGroups, 1);

 public:
  HWY_INLINE Pass(const Product& band, const BandTile& tile, int first_vector, const Codes& codes,
                  Lookahead lookahead)
      : tile_(tile),
        codes_(codes),
        lookahead_(lookahead),
        lanes_{tile[first_vector], tile[first_vector + 1]} {
    TROUPE_UNROLLED(r, kRows)
    rows_[r] = band.rounded_left.at(std::min<int64_t>(r, band.rows - 1), 0);
  }

  // `block` is an offset in the panels.
  HWY_INLINE void add_block(int64_t block, ForEachSum<Vector, kRows>& totals) {
    fetch_lines<Codes::kFirstRun / kLineBytes + 1>(block);
    if constexpr (Codes::kGroups > 1) {
      run_ = block + Codes::kFirstRun;
#pragma GCC unroll 1
      for (int first = 0; first < Codes::kGroups; first += kGroupsInRowBlock)
        add_groups(block, first, totals);
    } else {
      add_only_group(block, totals);
      if constexpr (Codes::kRoundsTwice) add_only_group(block, totals);
    }
  }

 private:
  // Moves to the first bytes of the rows' next block, and gives the place of its other words.
  HWY_INLINE int64_t begin_row_block() {
    return std::exchange(word_, word_ + kFirstOffsetWord + kGroupsInRowBlock);
  }

  HWY_INLINE void add_only_group(int64_t block, ForEachSum<Vector, kRows>& totals) {
    run_ = block + Codes::kFirstRun;
    const int64_t head = begin_row_block();
    ForEachSum<Words, kRows> sums;
    sum_group<0>(head + kFirstOffsetWord, sums);
    Vector scales[kVectorsAtOnce];
    TROUPE_UNROLLED(v, kVectorsAtOnce) scales[v] = codes_.scale(lanes_[v], block, 0);
    TROUPE_EACH_SUM {
      const Vector scale = hn::Mul(scales[v], float_in_all_lanes(rows_[r][head + kScaleWord]));
      totals[r][v] = hn::MulAdd(hn::ConvertTo(Tag(), sums[r][v]), scale, totals[r][v]);
    }
    if constexpr (Codes::kHasMinima) {
      TROUPE_UNROLLED(v, kVectorsAtOnce) scales[v] = codes_.minimum(lanes_[v], block);
      TROUPE_EACH_SUM totals[r][v] = hn::MulAdd(
          scales[v], float_in_all_lanes(rows_[r][head + kFirstOffsetWord]), totals[r][v]);
    }
  }

  // Those from `first` on that share each row's scale, so that it is applied once.
  HWY_INLINE void add_groups(int64_t block, int first, ForEachSum<Vector, kRows>& totals) {
    const int64_t head = begin_row_block();
    const int64_t offsets = head + kFirstOffsetWord;
    ForEachSum<Vector, kRows> unscaled;
    TROUPE_EACH_SUM unscaled[r][v] = hn::Zero(Tag());
    if constexpr (Codes::kHasMinima) sum_minima(block, first, offsets, unscaled);
#pragma GCC unroll 1
    for (int64_t i = 0; i < kGroupsInRowBlock; i += Codes::kGroupsInRun) {
      add_group<0>(block, first + i, offsets + i, unscaled);
      if constexpr (Codes::kGroupsInRun == 2)
        add_group<1>(block, first + i + 1, offsets + i + 1, unscaled);
    }
    TROUPE_EACH_SUM totals[r][v] =
        hn::MulAdd(unscaled[r][v], float_in_all_lanes(rows_[r][head + kScaleWord]), totals[r][v]);
  }

  template <int kPart>
  HWY_INLINE void add_group(int64_t block, int64_t group, int64_t offset_word,
                            ForEachSum<Vector, kRows>& unscaled) {
    ForEachSum<Words, kRows> sums;
    sum_group<kPart>(offset_word, sums);
    Vector scales[kVectorsAtOnce];
    TROUPE_UNROLLED(v, kVectorsAtOnce) scales[v] = codes_.scale(lanes_[v], block, group);
    TROUPE_EACH_SUM unscaled[r][v] =
        hn::MulAdd(hn::ConvertTo(Tag(), sums[r][v]), scales[v], unscaled[r][v]);
  }

  // The factors of the minima times the sums of the rows' groups are dot products too.
  HWY_INLINE void sum_minima(int64_t block, int first_group, int64_t digits,
                             ForEachSum<Vector, kRows>& to) const {
    constexpr int kQuads = kGroupsInRowBlock / 4;
    const auto factors = [&](int v, int quad) HWY_ATTR {
      return Codes::minimum_factors(lanes_[v], block, first_group / 4 + quad);
    };
    ForEachSum<Words, kRows> sums;
    TROUPE_EACH_SUM sums[r][v] = hn::Zero(WordTag());
    add_dots<kQuads, Codes::kLargestMinimumFactor>(factors, digits, sums);
    TROUPE_EACH_SUM sums[r][v] = hn::ShiftLeft<kLowDigitBits>(sums[r][v]);
    add_dots<kQuads, Codes::kLargestMinimumFactor>(factors, digits + kQuads, sums);
    TROUPE_EACH_SUM to[r][v] =
        hn::Mul(hn::ConvertTo(Tag(), sums[r][v]), codes_.minimum(lanes_[v], block));
  }

  // The dot products of the next group. kPart is its place among those that share a run.
  template <int kPart>
  HWY_INLINE void sum_group(int64_t offset_word, ForEachSum<Words, kRows>& sums) {
    constexpr int kQuads = Codes::kQuadsInRun / Codes::kGroupsInRun;
    TROUPE_EACH_SUM sums[r][v] = in_all_lanes(Codes::kStartsAtOffset ? rows_[r][offset_word] : 0);
    const auto levels = [&](int v, int quad) HWY_ATTR {
      return Codes::levels(lanes_[v], run_, kPart * kQuads + quad);
    };
    int64_t runs_left = codes_.runs_in_group;
    do {
      if constexpr (kPart == 0) fetch_lines<Codes::kRunLines>(run_);
      add_dots<kQuads, Codes::kLargestLevel>(levels, word_, sums);
      word_ += kQuads;
      if constexpr (kPart + 1 == Codes::kGroupsInRun) run_ += Codes::kRunLines * kLineBytes;
    } while (--runs_left > 0);
  }

  // Of quads(vector, quad), whose bytes are at most kLargest, and the rows' words from `first` on.
  template <int kQuads, int kLargest, class Quads>
  HWY_INLINE void add_dots(const Quads& quads, int64_t first,
                           ForEachSum<Words, kRows>& sums) const {
    using Chain = byte_dots::Chain<Dots, kLargest>;
    ForEachSum<Chain, kRows> chains;
    TROUPE_UNROLLED(quad, kQuads) {
      if (quad % Chain::kMostLinks == 0) TROUPE_EACH_SUM chains[r][v].begin(sums[r][v]);
      Words weights[kVectorsAtOnce];
      TROUPE_UNROLLED(v, kVectorsAtOnce) weights[v] = quads(v, quad);
      TROUPE_EACH_SUM chains[r][v].add(weights[v], in_all_lanes(rows_[r][first + quad]));
      if ((quad + 1) % Chain::kMostLinks == 0 || quad + 1 == kQuads)
        TROUPE_EACH_SUM sums[r][v] = chains[r][v].end(sums[r][v]);
    }
  }

  template <int kLines>
  HWY_INLINE void fetch_lines(int64_t offset) const {
    const int64_t first = lookahead_.bytes + (offset >> lookahead_.slowness);
    TROUPE_UNROLLED(line, kLines) tile_.prefetch(first + line * kLineBytes);
  }

  const BandTile& tile_;
  const Codes& codes_;
  Lookahead lookahead_;
  Lanes lanes_[kVectorsAtOnce];
  const int32_t* rows_[kRows];
  int64_t run_ = 0;   // of the next codes, in bytes from the start of each panel
  int64_t word_ = 0;  // the next in each row
};

template <class Codes, int kRows>
HWY_NOINLINE HWY_FLATTEN void sum_pass(const Product& band, const BandTile tile, int first_vector,
                                       Lookahead lookahead, float* out) {
  const Codes codes(band.narrow_right.layout);
  const int64_t panel_bytes = tile.panel_bytes();
  if constexpr (BandTile::kVectors == kVectorsAtOnce) first_vector = 0;
  Pass<Codes, kRows> pass(band, tile, first_vector, codes, lookahead);
  ForEachSum<Vector, kRows> totals;
  TROUPE_EACH_SUM totals[r][v] = hn::Zero(Tag());
  for (int64_t block = 0; block < panel_bytes; block += codes.block_bytes)
    pass.add_block(block, totals);
  store_band(totals, band, tile, first_vector, out);
}

#undef TROUPE_EACH_SUM

using PassFunction = void (*)(const Product&, BandTile, int, Lookahead, float*);

// The heights of bands that are compiled. Each row has two vectors of sums and two of totals, so
// six rows fit in 32 registers, and eight are still quicker in one band than in two.
template <class Dots>
constexpr auto band_heights() {
  if constexpr (kHasManyRegisters && Dots::kHasInstruction)
    return std::array{1, 4, 6, 8};
  else if constexpr (byte_dots::kIsWideX86 || byte_dots::kIsArm)
    return std::array{1, 2, 4};
  else
    return std::array{1};
}

// That of the lowest band for these rows.
template <class Codes, size_t kIndex = 0>
PassFunction pass_function_of(int64_t rows) {
  constexpr std::array kHeights = band_heights<typename Codes::Dots>();
  if constexpr (kIndex + 1 < kHeights.size())
    if (rows > kHeights[kIndex]) return pass_function_of<Codes, kIndex + 1>(rows);
  return sum_pass<Codes, kHeights[kIndex]>;
}

template <class Dots, size_t... kIndices>
PassFunction pass_function(const PanelLayout& layout, int64_t rows,
                           std::index_sequence<kIndices...>) {
  constexpr PassFunction (*kChoosers[])(int64_t) = {
      pass_function_of<BlockCodes<Dots, kIndices>>...};
  if (layout.block_format != nullptr) return kChoosers[layout.block_format - kBlockFormats](rows);
  if (layout.block % BlockFormat::kRunWeights == 0)
    return pass_function_of<PairedNibbles<Dots, 4>>(rows);
  return pass_function_of<PairedNibbles<Dots, 1>>(rows);
}

void sum_in_passes(const Product& band, Lookahead lookahead, float* sums) {
  const PassFunction sum = byte_dots::with_byte_dots([&]<class Dots>(Dots) {
    return pass_function<Dots>(band.narrow_right.layout, band.rows,
                               std::make_index_sequence<std::size(kBlockFormats)>());
  });
  for_each_tile(band, lookahead, [&](const BandTile& tile, int first_vector) {
    sum(band, tile, first_vector, lookahead, sums);
  });
}

BandRows rows_of_bands() {
  return byte_dots::with_byte_dots([]<class Dots>(Dots) {
    constexpr int kMostInRegisters = 6;
    constexpr int kMost = band_heights<Dots>().back();
    return BandRows{std::min(kMost, kMostInRegisters), kMost};
  });
}

}  // namespace streams

using streams::rows_of_bands;
using streams::sum_in_passes;

}  // namespace troupe::core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace troupe::core {

HWY_EXPORT(rows_of_bands);
HWY_EXPORT(sum_in_passes);

BandRows code_band_rows() {
  return HWY_DYNAMIC_DISPATCH(rows_of_bands)();
}

void sum_code_products(const Product& band, Lookahead lookahead, float* sums) {
  HWY_DYNAMIC_DISPATCH(sum_in_passes)(band, lookahead, sums);
}

}  // namespace troupe::core
#endif
