#pragma once

#include <cstdint>

#include "base/rounding.hpp"
#include "compute/kernels/requantization.hpp"

// Products of unsigned bytes on the left and signed bytes on the right. They are exact on every
// CPU, and wrap at 32 bits. Flipping its top bit gives a byte the other signedness, and moves its
// zero point by 128. Everything here runs on the calling thread.
namespace troupe::core {

inline constexpr uint8_t kTopBitOfByte = 0x80;

// A right operand is packed in panels of this many columns, the same on every CPU. A *line* of a
// panel has one 32-bit word for each column: first the columns' sums, then four rows at a time.
inline constexpr int64_t kBytePanelWidth = 64;
inline constexpr int64_t kBytesInLine = 4 * kBytePanelWidth;

constexpr int64_t byte_panel_count(int64_t columns) {
  return divide_up(columns, kBytePanelWidth);
}

constexpr int64_t byte_panel_lines(int64_t depth) {
  return 1 + (depth + 3) / 4;
}

// Packs up to kBytePanelWidth columns, with each byte xor `flip`.
void pack_byte_panel(const uint8_t* matrix, int64_t row_stride, int64_t depth, int64_t columns,
                     uint8_t flip, uint8_t* panel);

// A left operand's rows are padded with zeros to this length.
constexpr int64_t padded_byte_row(int64_t depth) {
  return byte_panel_count(depth) * kBytePanelWidth;
}

// Copies and pads a row, with each byte xor `flip`, and returns its sum.
int32_t pack_byte_row(const uint8_t* row, int64_t depth, uint8_t flip, uint8_t* padded);

int32_t sum_of_bytes(const uint8_t* bytes, int64_t count);

// No deeper product of bytes, less their zero points, can leave 32 bits.
inline constexpr int64_t kDeepestExactByteProduct = INT32_MAX / (UINT8_MAX * UINT8_MAX);

// (left - left_zeros) x (panel - right_zeros) + bias
struct BytePanelProduct {
  int64_t rows;
  int64_t depth;
  int64_t columns;      // at most kBytePanelWidth
  const uint8_t* left;  // its rows are read in whole words
  int64_t left_stride;
  const int32_t* left_sums;        // one for each row; not read without `right_zeros`
  MatrixView<int32_t> left_zeros;  // one for each row, which a stride of 0 makes the same
  const uint8_t* panel;
  const uint8_t* next_panel;   // fetched from memory meanwhile, unless null
  const int32_t* right_zeros;  // one for each column, or null
  const int32_t* bias;         // one for each column, or null
};

// In the units of parallel_for().
constexpr double byte_product_effort(int64_t rows, int64_t depth, int64_t columns) {
  constexpr double kMultiplyAddsAtOnce = 16;
  constexpr double kDepthOfEpilogue = 16;
  return rows * (depth + kDepthOfEpilogue) * columns / kMultiplyAddsAtOnce;
}

void multiply_bytes(const BytePanelProduct& product, int32_t* out, int64_t out_stride);
void multiply_bytes(const BytePanelProduct& product, const Requantization& out);

}  // namespace troupe::core
