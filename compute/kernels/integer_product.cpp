#include "compute/kernels/integer_product.hpp"

#include <algorithm>
#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "compute/kernels/integer_product.cpp"
#include <hwy/foreach_target.h>

#include "compute/kernels/byte_dots-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace troupe::core::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using byte_dots::Words;
using byte_dots::WordTag;

// The sums of a tile fill the registers that the operands leave.
template <class Dots>
constexpr int kByteTileRows = HWY_TARGET <= HWY_AVX3 && Dots::kHasInstruction ? 6 : 4;
constexpr int kByteTileVectors = HWY_TARGET <= HWY_AVX3 ? 4 : 2;

// Fills kRows rows of `out`, which has room for a whole panel's columns.
template <class Dots, int kRows>
HWY_NOINLINE void multiply_byte_tile(const BytePanelProduct& product, int64_t row, int64_t column,
                                     int32_t* out, int64_t out_stride) {
  const WordTag d;
  const auto lanes = static_cast<int64_t>(hn::Lanes(d));
  const int64_t left_stride = padded_byte_row(product.depth);
  const uint8_t* left = product.left + row * left_stride;
  const auto* column_sums = reinterpret_cast<const int32_t*>(product.panel) + column;
  const int32_t* line = column_sums;

  // The sums start from the terms that the zero points add.
  Words sums[kRows][kByteTileVectors];
#pragma GCC unroll 8
  for (int r = 0; r < kRows; ++r) {
    const int64_t zero = product.left_zeros[row + r];
    const auto rest = static_cast<int32_t>(product.depth * zero - product.left_sums[row + r]);
#pragma GCC unroll 8
    for (int v = 0; v < kByteTileVectors; ++v)
      sums[r][v] =
          hn::Sub(hn::Mul(hn::Set(d, rest), hn::LoadU(d, product.right_zeros + column + v * lanes)),
                  hn::Mul(hn::Set(d, zero), hn::LoadU(d, column_sums + v * lanes)));
  }
  for (const uint8_t* end = left + product.depth; left < end; left += 4) {
    line += kBytePanelWidth;
    Words right[kByteTileVectors];
#pragma GCC unroll 8
    for (int v = 0; v < kByteTileVectors; ++v) right[v] = hn::LoadU(d, line + v * lanes);
#pragma GCC unroll 8
    for (int r = 0; r < kRows; ++r) {
      int32_t word = 0;
      std::memcpy(&word, left + r * left_stride, sizeof word);
#pragma GCC unroll 8
      for (int v = 0; v < kByteTileVectors; ++v)
        sums[r][v] = Dots::add(sums[r][v], hn::Set(d, word), right[v]);
    }
  }
#pragma GCC unroll 8
  for (int r = 0; r < kRows; ++r)
#pragma GCC unroll 8
    for (int v = 0; v < kByteTileVectors; ++v)
      hn::StoreU(sums[r][v], d, out + r * out_stride + column + v * lanes);
}

// Takes rows from `row` on, kRows at a time, and returns the first that is left.
template <class Dots, int kRows>
int64_t multiply_byte_rows(const BytePanelProduct& product, int64_t row) {
  const int64_t tile_width = kByteTileVectors * hn::Lanes(WordTag());
  const bool is_whole = product.columns == kBytePanelWidth;
  int32_t edge[kRows][kBytePanelWidth];
  for (; row + kRows <= product.rows; row += kRows) {
    int32_t* out = product.out + row * product.out_stride;
    for (int64_t column = 0; column < product.columns; column += tile_width)
      multiply_byte_tile<Dots, kRows>(product, row, column, is_whole ? out : edge[0],
                                      is_whole ? product.out_stride : kBytePanelWidth);
    for (int r = 0; r < kRows && !is_whole; ++r)
      std::copy_n(edge[r], product.columns, out + r * product.out_stride);
  }
  return row;
}

void multiply_byte_panel(BytePanelProduct product) {
  int32_t right_zeros[kBytePanelWidth] = {};
  std::copy_n(product.right_zeros, product.columns, right_zeros);
  product.right_zeros = right_zeros;
  byte_dots::with_byte_dots([&]<class Dots>(Dots) {
    int64_t row = multiply_byte_rows<Dots, kByteTileRows<Dots>>(product, 0);
    row = multiply_byte_rows<Dots, 2>(product, row);
    multiply_byte_rows<Dots, 1>(product, row);
  });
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

void pack_byte_panel(const uint8_t* matrix, int64_t row_stride, int64_t depth, int64_t columns,
                     uint8_t flip, uint8_t* panel) {
  HWY_DYNAMIC_DISPATCH(interleave_byte_panel)(matrix, row_stride, depth, columns, flip, panel);
}

int32_t pack_byte_row(const uint8_t* row, int64_t depth, uint8_t flip, uint8_t* padded) {
  return HWY_DYNAMIC_DISPATCH(flip_byte_row)(row, depth, flip, padded);
}

void multiply_bytes(const BytePanelProduct& product) {
  HWY_DYNAMIC_DISPATCH(multiply_byte_panel)(product);
}

}  // namespace troupe::core
#endif
