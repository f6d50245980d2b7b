#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include "compute/kernels/gemm.hpp"

// The left operand of a product of integers. Each group of a row's elements, as many as share a
// scale in the right operand, is rounded to whole 127ths of its largest magnitude.
//
// A group is these words: its scale, its offset, and its bytes. The rows lie in bands, as high as
// the kernel's tile, and those of a band take turns word by word. A band's height is a power of
// two, so the last may be padded with zeros.
namespace troupe::core {

// Where the codes have a zero, the offset is what that adds to the group's dot product, as an
// integer. Otherwise it is the sum of the rounded elements, as a float, for the weights' minimum.
enum RoundedWord { kScaleWord, kOffsetWord, kFirstByteWord };

// Every band divides this, so rounded rows may be cut at its multiples.
inline constexpr int64_t kHighestBand = 8;

constexpr int64_t band_height(int64_t rows_left, int64_t highest) {
  return std::bit_ceil<uint64_t>(std::min(rows_left, highest));
}

// How rows are rounded for a right operand.
struct Rounding {
  int64_t group;
  int32_t zero = 0;
  bool is_twice = false;  // each group is followed by what its rounding left, as another

  static Rounding for_layout(const PanelLayout& right);

  int64_t words_in_group() const { return kFirstByteWord + group / 4; }
  int64_t words_in_row(int64_t depth) const {
    return (is_twice ? 2 : 1) * depth / group * words_in_group();
  }

  friend bool operator==(const Rounding&, const Rounding&) = default;
};

// In parallel. The rows are dense, and the result has a row of int32 for each, and for the padding.
Tensor round_rows(MatrixView<float> left, int64_t rows, const PanelLayout& right);

}  // namespace troupe::core
