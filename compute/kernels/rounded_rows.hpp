#pragma once

#include <cstdint>

#include "compute/kernels/gemm.hpp"

// The left operand of a product of integers. Each block of a row's elements is rounded to whole
// 127ths of its largest magnitude.
//
// A block is these words: its scale, an offset for each of its groups, and its bytes. The offsets
// follow from the sums of the groups' bytes:
//   where codes have a zero, each is what that adds to the group's dot product;
//   for weights with one minimum, it is the sum times the scale, as a float;
//   for minima with factors, they are the sums' high digits, a byte each, and then the low ones.
namespace troupe::core {

enum RoundedWord { kScaleWord, kFirstOffsetWord };

inline constexpr int kLowDigitBits = 6;
// A block of weights that has several groups meets this many of a row's, which halves the reach of
// an outlier for little time.
inline constexpr int kRowBlocksForGroups = 2;

// Whether products with this right operand take rounded rows, on this processor.
bool rounds_left(const PanelLayout& right);

// How rows are rounded for a right operand.
struct Rounding {
  int64_t block;       // 0 where each element becomes a bfloat16 instead
  int64_t groups = 1;  // in a block
  int32_t zero = 0;
  bool is_twice = false;  // each block is followed by what its rounding left, as another

  static Rounding for_layout(const PanelLayout& right);

  int64_t words_in_block() const { return kFirstOffsetWord + groups + block / 4; }
  int64_t words_in_row(int64_t depth) const {
    if (block == 0) return depth / 2;
    return (is_twice ? 2 : 1) * depth / block * words_in_block();
  }

  friend bool operator==(const Rounding&, const Rounding&) = default;
};

// One row, for a right operand that multiplies bytes.
void round_to_bytes(const float* row, const PanelLayout& right, int32_t* to);

// In parallel. The rows are dense, and the result has a row of int32 for each.
Tensor round_rows(MatrixView<float> left, int64_t rows, const PanelLayout& right);

}  // namespace troupe::core
