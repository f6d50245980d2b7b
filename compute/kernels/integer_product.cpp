#include "compute/kernels/integer_product.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "base/function_ref.hpp"
#include "base/rounding.hpp"
#include "compute/kernels/window.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "compute/kernels/integer_product.cpp"
#include <hwy/foreach_target.h>

#include "compute/kernels/byte_dots-inl.hpp"
#include "compute/kernels/simd_math-inl.hpp"
#include "compute/kernels/store_levels-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace troupe::core::HWY_NAMESPACE {

// Takes the first row of a band, how many it has, and their sums.
using FinishBand = FunctionRef<void(int64_t, int64_t, MatrixView<int32_t>)>;

using byte_dots::Words;
using byte_dots::WordTag;

constexpr int kByteLanes = hn::MaxLanes(WordTag());
// The sums of a tile fill the registers that the operands leave.
template <class Dots>
constexpr int kByteTileRows = Dots::kHasInstruction ? 6 : 4;
constexpr int kByteTileVectors = HWY_TARGET <= HWY_AVX3 ? 4 : 2;
// The sums of this many tiles wait in the first-level cache for their epilogue.
constexpr int64_t kTilesOfBand = 8;
constexpr int64_t kCacheLineBytes = 64;

// Tiles of one size, each below the one before.
struct ByteTiles {
  int64_t count;
  const uint8_t* left;
  int64_t left_stride;
  int64_t depth;
  const int32_t* right;
  const int32_t* initial;
  const uint8_t* upcoming;  // prefetched, this many bytes for each line of the panel
  int64_t upcoming_step;
  int32_t* sums;                // rows of kBytePanelWidth
  const Requantization* bytes;  // unless null, where the sums go instead
  int64_t first_row;            // of those bytes
};

// Shallow products gain much from rounding their sums while those are in registers.
template <class Dots>
constexpr bool kRoundsInRegisters = HWY_TARGET <= HWY_AVX3 && Dots::kHasInstruction;

template <int kRows, int kVectors>
HWY_INLINE void round_tile(const Words (&sums)[kRows][kVectors], const Requantization& how,
                           int64_t row) {
  const hn::RebindToFloat<WordTag> d;
  uint8_t* to = reinterpret_cast<uint8_t*>(how.out) + row * how.out_stride;
  TROUPE_UNROLLED(r, kRows) {
    hn::Vec<decltype(d)> steps[kVectors];
    TROUPE_UNROLLED(v, kVectors) {
      steps[v] =
          hn::MulAdd(hn::ConvertTo(d, sums[r][v]), hn::LoadU(d, how.factors + v * kByteLanes),
                     hn::LoadU(d, how.shifts + v * kByteLanes));
    }
    store_levels(steps, how, to);
    to += how.out_stride;
  }
}

template <class Dots, int kRows, int kVectors>
void multiply_byte_tiles(const ByteTiles& tiles) {
  constexpr int kSecondLevel = 2;
  const WordTag d;
  const int64_t left_stride = tiles.left_stride;
  const uint8_t* upcoming = tiles.upcoming;
  const int64_t upcoming_step = tiles.upcoming_step;
  // A copy, which no store of bytes can change.
  const Requantization bytes = tiles.bytes != nullptr ? *tiles.bytes : Requantization();
  for (int64_t row = 0; row < tiles.count * kRows; row += kRows) {
    const uint8_t* left = tiles.left + row * left_stride;
    const int32_t* line = tiles.right;
    Words sums[kRows][kVectors];
    TROUPE_UNROLLED(r, kRows)
    TROUPE_UNROLLED(v, kVectors) sums[r][v] = hn::LoadU(d, tiles.initial + v * kByteLanes);
    for (const uint8_t* end = left + tiles.depth; left < end; left += 4) {
      __builtin_prefetch(upcoming, 0, kSecondLevel);
      upcoming += upcoming_step;
      Words right[kVectors];
      TROUPE_UNROLLED(v, kVectors) right[v] = hn::LoadU(d, line + v * kByteLanes);
      line += kBytePanelWidth;
      TROUPE_UNROLLED(r, kRows) {
        int32_t word = 0;
        std::memcpy(&word, left + r * left_stride, sizeof word);
        TROUPE_UNROLLED(v, kVectors) sums[r][v] = Dots::add(sums[r][v], hn::Set(d, word), right[v]);
      }
    }
    if constexpr (kRoundsInRegisters<Dots> && kVectors % 2 == 0) {
      if (bytes.out != nullptr) {
        round_tile(sums, bytes, tiles.first_row + row);
        continue;
      }
    }
    int32_t* const out = tiles.sums + row * kBytePanelWidth;
    TROUPE_UNROLLED(r, kRows)
    TROUPE_UNROLLED(v, kVectors)
    hn::StoreU(sums[r][v], d, out + r * kBytePanelWidth + v * kByteLanes);
  }
}

// By rows and vectors, each less one.
template <class Dots, int... kIndices>
constexpr auto byte_tile_functions(std::integer_sequence<int, kIndices...>) {
  return std::array{multiply_byte_tiles<Dots, kIndices / kByteTileVectors + 1,
                                        kIndices % kByteTileVectors + 1>...};
}

// Sums the products of one panel, a band of rows at a time.
template <class Dots>
class BytePanelSums {
 public:
  BytePanelSums(const BytePanelProduct& product, const Requantization* out)
      : product_(product),
        bytes_(may_round_in_registers(out) ? out : nullptr),
        column_sums_(reinterpret_cast<const int32_t*>(product.panel)),
        shared_zero_(product.left_zeros.row_stride == 0 ? *product.left_zeros.data : 0) {
    const WordTag d;
    if (product.right_zeros != nullptr)
      std::copy_n(product.right_zeros, product.columns, right_zeros_);
    if (product.bias != nullptr) std::copy_n(product.bias, product.columns, initial_);
    for (int64_t column = 0; column < product.columns; column += kByteLanes) {
      const Words terms = hn::Mul(hn::Set(d, shared_zero_), hn::LoadU(d, column_sums_ + column));
      hn::StoreU(hn::Sub(hn::LoadU(d, initial_ + column), terms), d, initial_ + column);
    }
  }

  void run(FinishBand finish) {
    // Tiles of nearly equal height, because a low one cannot keep the multipliers busy.
    const int64_t tiles = divide_up(product_.rows, kRows);
    const int64_t height = product_.rows / tiles;
    const int64_t taller = product_.rows % tiles;
    for (int64_t index = 0, row = 0; index < tiles;) {
      const int64_t count = std::min(kTilesOfBand, (index < taller ? taller : tiles) - index);
      const int64_t each = index < taller ? height + 1 : height;
      sum_band({index, index + count}, row, each);
      for (int64_t i = 0; has_row_terms() && i < count * each; ++i)
        add_row_terms(row + i, sums_[i]);
      if (bytes_ == nullptr) finish(row, count * each, {sums_[0], kBytePanelWidth});
      index += count;
      row += count * each;
    }
  }

 private:
  static constexpr int kRows = kByteTileRows<Dots>;

  bool has_row_terms() const {
    return product_.right_zeros != nullptr || product_.left_zeros.row_stride != 0;
  }

  bool may_round_in_registers(const Requantization* out) const {
    return kRoundsInRegisters<Dots> && out != nullptr && out->type != kFloat32 &&
           out->residual.bytes == nullptr && !has_row_terms() &&
           product_.columns % (2 * kByteLanes) == 0;
  }

  // The tiles have so many rows each.
  void sum_band(Interval tiles, int64_t row, int64_t rows) {
    static constexpr auto kFunctions =
        byte_tile_functions<Dots>(std::make_integer_sequence<int, kRows * kByteTileVectors>());
    // The first few tiles each fetch a part of the next panel.
    const bool prefetches =
        product_.next_panel != nullptr && tiles.begin < kBytesInLine / kCacheLineBytes;
    const int64_t fetched = tiles.begin * byte_panel_lines(product_.depth) * kCacheLineBytes;
    for (int64_t column = 0; column < product_.columns; column += kByteTileVectors * kByteLanes) {
      const int64_t vectors =
          std::min<int64_t>(divide_up(product_.columns - column, kByteLanes), kByteTileVectors);
      kFunctions[(rows - 1) * kByteTileVectors + vectors - 1](
          {.count = tiles.size(),
           .left = product_.left + row * product_.left_stride,
           .left_stride = product_.left_stride,
           .depth = product_.depth,
           .right = column_sums_ + kBytePanelWidth + column,
           .initial = initial_ + column,
           .upcoming = prefetches ? product_.next_panel + fetched : product_.panel,
           .upcoming_step = prefetches ? kCacheLineBytes : 0,
           .sums = sums_[0] + column,
           .bytes = bytes_,
           .first_row = row});
    }
  }

  // What the zero points add, as far as it differs from row to row.
  void add_row_terms(int64_t row, int32_t* sums) const {
    const WordTag d;
    const int32_t zero = *product_.left_zeros.at(row, 0);
    const int64_t left_sum = product_.right_zeros != nullptr ? product_.left_sums[row] : 0;
    const Words rest = hn::Set(d, static_cast<int32_t>(product_.depth * zero - left_sum));
    const Words own_zero = hn::Set(d, zero - shared_zero_);
    for (int64_t column = 0; column < product_.columns; column += kByteLanes) {
      const Words terms = hn::Sub(hn::Mul(rest, hn::LoadU(d, right_zeros_ + column)),
                                  hn::Mul(own_zero, hn::LoadU(d, column_sums_ + column)));
      hn::StoreU(hn::Add(hn::LoadU(d, sums + column), terms), d, sums + column);
    }
  }

  HWY_ALIGN int32_t sums_[kTilesOfBand * kRows][kBytePanelWidth];
  HWY_ALIGN int32_t initial_[kBytePanelWidth] = {};
  HWY_ALIGN int32_t right_zeros_[kBytePanelWidth] = {};
  const BytePanelProduct& product_;
  const Requantization* bytes_;
  const int32_t* column_sums_;
  int32_t shared_zero_;  // of all rows, or else 0
};

// Where `out` is given, the sums may go there without finish().
void multiply_byte_panel(const BytePanelProduct& product, const Requantization* out,
                         FinishBand finish) {
  if (product.rows == 0) return;
  byte_dots::with_byte_dots([&]<class Dots>(Dots)
                                HWY_ATTR { BytePanelSums<Dots>(product, out).run(finish); });
}

int32_t sum_byte_row(const uint8_t* bytes, int64_t count) {
  const hn::ScalableTag<uint8_t> d;
  const hn::ScalableTag<uint64_t> wide;
  const auto lanes = static_cast<int64_t>(hn::Lanes(d));
  auto sums = hn::Zero(wide);
  int64_t i = 0;
  for (; i + lanes <= count; i += lanes) sums = hn::Add(sums, hn::SumsOf8(hn::LoadU(d, bytes + i)));
  if (i < count) sums = hn::Add(sums, hn::SumsOf8(simd::load_first(d, bytes + i, count - i)));
  return static_cast<int32_t>(hn::GetLane(hn::SumOfLanes(wide, sums)));
}

// The loops of the two packers have a fixed length, so the compiler vectorises them.
void interleave_byte_panel(const uint8_t* matrix, int64_t row_stride, int64_t depth,
                           int64_t columns, uint8_t flip, uint8_t* panel) {
  uint32_t sums[kBytePanelWidth] = {};
  for (int64_t first = 0; first < depth; first += 4) {
    uint8_t rows[4][kBytePanelWidth];
    std::memset(rows, flip, sizeof rows);
    for (int64_t r = 0; r < std::min<int64_t>(4, depth - first); ++r)
      std::memcpy(rows[r], matrix + (first + r) * row_stride, columns);
    uint32_t line[kBytePanelWidth] = {};
#pragma GCC unroll 4
    for (int r = 0; r < 4; ++r) {
      for (int64_t column = 0; column < kBytePanelWidth; ++column) {
        const uint8_t byte = rows[r][column] ^ flip;
        line[column] |= uint32_t{byte} << (8 * r);
        sums[column] += static_cast<int8_t>(byte);
      }
    }
    std::memcpy(panel + (1 + first / 4) * kBytesInLine, line, kBytesInLine);
  }
  std::memcpy(panel, sums, kBytesInLine);
}

int32_t flip_byte_row(const uint8_t* row, int64_t depth, uint8_t flip, uint8_t* padded) {
  uint32_t sum = 0;
  for (int64_t first = 0; first < depth; first += kBytePanelWidth) {
    uint8_t block[kBytePanelWidth];
    if (depth - first >= kBytePanelWidth) {
      std::memcpy(block, row + first, sizeof block);
    } else {
      std::memset(block, flip, sizeof block);
      std::memcpy(block, row + first, depth - first);
    }
    for (uint8_t& byte : block) {
      byte ^= flip;
      sum += byte;
    }
    std::memcpy(padded + first, block, sizeof block);
  }
  return static_cast<int32_t>(sum);
}

}  // namespace troupe::core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace troupe::core {

HWY_EXPORT(multiply_byte_panel);
HWY_EXPORT(interleave_byte_panel);
HWY_EXPORT(flip_byte_row);
HWY_EXPORT(sum_byte_row);

void pack_byte_panel(const uint8_t* matrix, int64_t row_stride, int64_t depth, int64_t columns,
                     uint8_t flip, uint8_t* panel) {
  HWY_DYNAMIC_DISPATCH(interleave_byte_panel)(matrix, row_stride, depth, columns, flip, panel);
}

int32_t pack_byte_row(const uint8_t* row, int64_t depth, uint8_t flip, uint8_t* padded) {
  return HWY_DYNAMIC_DISPATCH(flip_byte_row)(row, depth, flip, padded);
}

int32_t sum_of_bytes(const uint8_t* bytes, int64_t count) {
  return HWY_DYNAMIC_DISPATCH(sum_byte_row)(bytes, count);
}

void multiply_bytes(const BytePanelProduct& product, int32_t* out, int64_t out_stride) {
  const auto copy = [&](int64_t first, int64_t rows, MatrixView<int32_t> sums) {
    for (int64_t row = 0; row < rows; ++row)
      std::copy_n(sums.at(row, 0), product.columns, out + (first + row) * out_stride);
  };
  HWY_DYNAMIC_DISPATCH(multiply_byte_panel)(product, nullptr, copy);
}

void multiply_bytes(const BytePanelProduct& product, const Requantization& out) {
  const auto requantize = [&](int64_t first, int64_t rows, MatrixView<int32_t> sums) {
    requantize_sums(sums, rows, product.columns, out.from(first, 0));
  };
  HWY_DYNAMIC_DISPATCH(multiply_byte_panel)(product, &out, requantize);
}

}  // namespace troupe::core
#endif
