#include "compute/kernels/gemm_strip.hpp"

#include <algorithm>
#include <array>
#include <limits>
#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "compute/kernels/gemm_strip.cpp"
#include <hwy/foreach_target.h>

#include "base/rounding.hpp"
#include "compute/kernels/simd_math-inl.hpp"
#include "compute/kernels/vector_steps-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace troupe::core::HWY_NAMESPACE {
namespace strips {

using Tag = hn::CappedTag<float, kPanelWidth>;
using Vector = hn::Vec<Tag>;

constexpr int kLanes = hn::MaxLanes(Tag());
constexpr int kRegisters = HWY_TARGET <= HWY_AVX3 || HWY_ARCH_ARM_A64 ? 32 : 16;
constexpr int kTileRows = 6;
// The sums, one row of the right operand and one element of the left fit in registers.
constexpr int kTileVectors = (kRegisters - 1) / (kTileRows + 1);
// A single row is bound by memory, which delivers more to several streams than to one.
constexpr int kRowVectors = 8;

// Prefetching is spread over this many tiles at most, so that its branch stays predictable.
constexpr int64_t kMostPrefetchingTiles = 16;

// Rows of a strip that are summed together.
struct Tile {
  int64_t first_row;
  const float* upcoming;
  int64_t prefetch_period;  // steps of depth for each prefetched row
};

// Whether sums of any width are finished in registers.
constexpr bool kMasksColumns = !HWY_MEM_OPS_MIGHT_FAULT;

// The epilogue up to the activation, for sums that are not in registers.
HWY_NOINLINE void store_ragged(const Strip& strip, int64_t row, const float* sums) {
  const Tag tag;
  const Epilogue& epilogue = strip.epilogue;
  for (int64_t column = 0; column < strip.columns; column += kLanes) {
    const int64_t count = std::min<int64_t>(kLanes, strip.columns - column);
    const int64_t at = row * strip.out_stride + column;
    Vector sum = hn::LoadU(tag, sums + column);
    if (const float* earlier = strip.earlier_sums)
      sum = hn::Add(sum,
                    simd::load_some(Tag(), earlier + row * strip.earlier_stride + column, count));
    if (epilogue.scale != 1) sum = simd::rounded_product(sum, hn::Set(tag, epilogue.scale));
    if (epilogue.column_bias != nullptr)
      sum = hn::Add(sum, simd::load_some(Tag(), epilogue.column_bias + column, count));
    if (epilogue.row_bias != nullptr) sum = hn::Add(sum, hn::Set(tag, epilogue.row_bias[row]));
    if (const float* factors = epilogue.scaling.factors)
      sum = simd::rounded_product(sum, simd::load_some(Tag(), factors + column, count));
    if (const float* shifts = epilogue.scaling.shifts)
      sum = hn::Add(sum, simd::load_some(Tag(), shifts + column, count));
    if (epilogue.residual != nullptr)
      sum = hn::Add(sum, simd::load_some(Tag(), epilogue.residual + at, count));
    simd::store_some(sum, tag, strip.out + at, count);
  }
}

#define TROUPE_EACH_SUM TROUPE_UNROLLED(r, kRows) TROUPE_UNROLLED(v, kVectors)

template <int kRows, int kVectors>
HWY_INLINE void store_tile(const Strip& strip, int64_t first_row, Vector (&sums)[kRows][kVectors]) {
  const Tag tag;
  if (!kMasksColumns && strip.columns != kVectors * kLanes) {
    HWY_ALIGN float spilled[kRows][kVectors * kLanes];
    TROUPE_EACH_SUM hn::Store(sums[r][v], tag, &spilled[r][v * kLanes]);
    for (int r = 0; r < kRows; ++r) store_ragged(strip, first_row + r, spilled[r]);
    return;
  }
  const int64_t last_count = strip.columns - (kVectors - 1) * kLanes;
  const auto load = [&](const float* row, int v) HWY_ATTR {
    return kMasksColumns && v == kVectors - 1 ? simd::load_first(tag, row + v * kLanes, last_count)
                                              : hn::LoadU(tag, row + v * kLanes);
  };
  const Epilogue& epilogue = strip.epilogue;
  const int64_t stride = strip.out_stride;
  if (strip.earlier_sums != nullptr) {
    const float* earlier = strip.earlier_sums + first_row * strip.earlier_stride;
    TROUPE_EACH_SUM sums[r][v] = hn::Add(sums[r][v], load(earlier + r * strip.earlier_stride, v));
  }
  if (epilogue.scale != 1) {
    TROUPE_EACH_SUM sums[r][v] = simd::rounded_product(sums[r][v], hn::Set(tag, epilogue.scale));
  }
  if (const float* bias = epilogue.column_bias) {
    TROUPE_EACH_SUM sums[r][v] = hn::Add(sums[r][v], load(bias, v));
  }
  if (const float* bias = epilogue.row_bias) {
    TROUPE_EACH_SUM sums[r][v] = hn::Add(sums[r][v], hn::Set(tag, bias[first_row + r]));
  }
  if (const float* factors = epilogue.scaling.factors) {
    TROUPE_EACH_SUM sums[r][v] = simd::rounded_product(sums[r][v], load(factors, v));
  }
  if (const float* shifts = epilogue.scaling.shifts) {
    TROUPE_EACH_SUM sums[r][v] = hn::Add(sums[r][v], load(shifts, v));
  }
  if (epilogue.residual != nullptr) {
    const float* residual = epilogue.residual + first_row * stride;
    TROUPE_EACH_SUM sums[r][v] = hn::Add(sums[r][v], load(residual + r * stride, v));
  }
  if (epilogue.activation == Activation::kRelu) {
    TROUPE_EACH_SUM sums[r][v] = simd::relu(sums[r][v]);
  }
  if (epilogue.activation == Activation::kRelu6) {
    TROUPE_EACH_SUM sums[r][v] = simd::relu6(sums[r][v]);
  }
  float* out = strip.out + first_row * stride;
  TROUPE_EACH_SUM simd::store_some(sums[r][v], tag, out + r * stride + v * kLanes,
                                   kMasksColumns && v == kVectors - 1 ? last_count : kLanes);
}

template <int kRows, int kVectors>
void multiply_tile(const Strip& strip, const Tile& tile) {
  constexpr int kPanels = panel_count(kVectors * kLanes);
  constexpr int kSecondLevel = 2;
  const Tag tag;
  const int64_t left_stride = strip.left_stride;
  const int64_t row_stride = strip.right.row_stride;
  const int64_t panel_stride = strip.right.panel_stride;
  const float* left = strip.left + tile.first_row * left_stride;
  const float* const left_end = left + strip.depth;
  const float* right = strip.right.data;
  const float* upcoming = tile.upcoming;
  int64_t until_prefetch = tile.prefetch_period;

  // A shallow product would otherwise spend much of its time waiting to store.
  const float* const stored = strip.out + tile.first_row * strip.out_stride;
  TROUPE_UNROLLED(r, kRows)
  TROUPE_UNROLLED(panel, kPanels)
  __builtin_prefetch(stored + r * strip.out_stride + panel * kPanelWidth, 0, kSecondLevel);

  Vector sums[kRows][kVectors];
  TROUPE_EACH_SUM sums[r][v] = hn::Zero(tag);
  for (; left != left_end; ++left, right += row_stride) {
    if (--until_prefetch == 0) {
      TROUPE_UNROLLED(panel, kPanels)
      __builtin_prefetch(upcoming + panel * strip.upcoming.panel_stride, 0, kSecondLevel);
      upcoming += strip.upcoming.row_stride;
      until_prefetch = tile.prefetch_period;
    }
    Vector weights[kVectors];
    TROUPE_UNROLLED(v, kVectors) {
      const int column = v * kLanes;
      weights[v] =
          hn::LoadU(tag, right + column / kPanelWidth * panel_stride + column % kPanelWidth);
    }
    TROUPE_UNROLLED(r, kRows) {
      const Vector element = hn::Set(tag, left[r * left_stride]);
      TROUPE_UNROLLED(v, kVectors) sums[r][v] = hn::MulAdd(element, weights[v], sums[r][v]);
    }
  }
  store_tile<kRows, kVectors>(strip, tile.first_row, sums);
}

#undef TROUPE_EACH_SUM

using TileFunction = void (*)(const Strip&, const Tile&);

// By rows and vectors, each less one.
template <int... kIndices>
constexpr auto tile_functions(std::integer_sequence<int, kIndices...>) {
  return std::array<TileFunction, sizeof...(kIndices)>{
      multiply_tile<kIndices / kTileVectors + 1, kIndices % kTileVectors + 1>...};
}

HWY_INLINE TileFunction tile_function(int64_t rows, int64_t vectors) {
  static constexpr auto kFunctions =
      tile_functions(std::make_integer_sequence<int, kTileRows * kTileVectors>());
  if (vectors > kTileVectors) return multiply_tile<1, kRowVectors>;
  return kFunctions[(rows - 1) * kTileVectors + vectors - 1];
}

HWY_INLINE void finish_rows_as(Activation activation, const Strip& strip, int64_t first_row,
                               int64_t rows) {
  const float* const gate = strip.epilogue.gate;
  float* const out = strip.out;
  const int64_t stride = strip.out_stride;
  const int64_t columns = strip.columns;
  for (int64_t column = 0; column < columns; column += kLanes) {
    const int64_t count = std::min<int64_t>(kLanes, columns - column);
    for (int64_t row = first_row; row < first_row + rows; ++row) {
      const int64_t at = row * stride + column;
      Vector value = simd::activate(activation, simd::load_some(Tag(), out + at, count));
      if (gate != nullptr) value = hn::Mul(value, simd::load_some(Tag(), gate + at, count));
      simd::store_some(value, Tag(), out + at, count);
    }
  }
}

// The epilogue from the activation on. A loop for one kind keeps its constants in registers.
void finish_rows(const Strip& strip, int64_t first_row, int64_t rows) {
  const Activation activation = strip.epilogue.activation;
  if (strip.out_stride == strip.columns && strip.epilogue.gate == nullptr)
    return activate(activation,
                    std::span(strip.out + first_row * strip.columns, rows * strip.columns));
  if (activation == Activation::kGelu)
    return finish_rows_as(Activation::kGelu, strip, first_row, rows);
  if (activation == Activation::kSilu)
    return finish_rows_as(Activation::kSilu, strip, first_row, rows);
  if (activation == Activation::kHardSwish)
    return finish_rows_as(Activation::kHardSwish, strip, first_row, rows);
  if (activation == Activation::kHardSwishByDivision)
    return finish_rows_as(Activation::kHardSwishByDivision, strip, first_row, rows);
  finish_rows_as(activation, strip, first_row, rows);
}

void run_strip(const Strip& strip) {
  const int64_t vectors = divide_up(strip.columns, kLanes);
  const int64_t tiles = divide_up(strip.rows, kTileRows);
  const int64_t prefetching =
      strip.upcoming.data != nullptr ? std::min(tiles, kMostPrefetchingTiles) : 0;
  const int64_t prefetched_each = prefetching > 0 ? strip.depth / prefetching : 0;
  // Whole tiles are rectified while they are in registers.
  const Activation activation = strip.epilogue.activation;
  const bool rectifies = activation == Activation::kRelu || activation == Activation::kRelu6;
  const bool activated = activation == Activation::kNone ||
                         (rectifies && (kMasksColumns || strip.columns == vectors * kLanes));
  const bool finishes = !activated || strip.epilogue.gate != nullptr;
  // Tiles of nearly equal height, because a low one cannot keep the multipliers busy.
  const int64_t height = strip.rows / tiles;
  const int64_t taller = strip.rows % tiles;
  for (int64_t index = 0, row = 0; index < tiles; ++index) {
    const int64_t rows = index < taller ? height + 1 : height;
    Tile tile = {row, nullptr, std::numeric_limits<int64_t>::max()};
    if (index < prefetching)
      tile = {row, strip.upcoming.from(index * prefetched_each, 0).data, prefetching};
    tile_function(rows, vectors)(strip, tile);
    if (finishes) finish_rows(strip, row, rows);
    row += rows;
  }
}

void finish_sums(const Product& product, const float* sums) {
  const Strip strip = {.columns = product.columns,
                       .out = product.out,
                       .out_stride = product.out_stride,
                       .epilogue = product.epilogue};
  const bool finishes =
      strip.epilogue.activation != Activation::kNone || strip.epilogue.gate != nullptr;
  for (int64_t row = 0; row < product.rows; ++row) {
    store_ragged(strip, row, sums + row * packed_size(1, product.columns));
    if (finishes) finish_rows(strip, row, 1);
  }
}

TileShape shape_of_tile(int64_t product_rows) {
  if (product_rows == 1) return {1, kRowVectors * kLanes, kLanes};
  return {kTileRows, kTileVectors * kLanes, kLanes};
}

}  // namespace strips

using strips::finish_sums;
using strips::run_strip;
using strips::shape_of_tile;

}  // namespace troupe::core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace troupe::core {

HWY_EXPORT(finish_sums);
HWY_EXPORT(run_strip);
HWY_EXPORT(shape_of_tile);

TileShape tile_shape(int64_t product_rows) {
  return HWY_DYNAMIC_DISPATCH(shape_of_tile)(product_rows);
}

void multiply_strip(const Strip& strip) {
  HWY_DYNAMIC_DISPATCH(run_strip)(strip);
}

void finish_product(const Product& product, const float* sums) {
  HWY_DYNAMIC_DISPATCH(finish_sums)(product, sums);
}

}  // namespace troupe::core
#endif
