#include <algorithm>
#include <cstring>

#include "compute/kernels/gemm_strip.hpp"
#include "compute/parallel.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "compute/kernels/gemm_pack.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace troupe::core::HWY_NAMESPACE {
namespace packing {

namespace hn = hwy::HWY_NAMESPACE;
using Tag = hn::CappedTag<float, kPanelWidth>;
constexpr int kLanes = hn::MaxLanes(Tag());

// Separating even from odd elements, once for each bit of the side, transposes a square.
HWY_INLINE void transpose_square(const float* from, int64_t from_stride, float* to,
                                 int64_t to_stride) {
#if HWY_TARGET == HWY_SCALAR
  static_cast<void>(from_stride + to_stride);
  std::memcpy(to, from, sizeof(float));
#else
  const Tag tag;
  hn::Vec<Tag> rows[kLanes];
#pragma GCC unroll 16
  for (int i = 0; i < kLanes; ++i) rows[i] = hn::LoadU(tag, from + i * from_stride);
#pragma GCC unroll 4
  for (int round = 0; round < static_cast<int>(hwy::FloorLog2(kLanes)); ++round) {
    hn::Vec<Tag> next[kLanes];
#pragma GCC unroll 8
    for (int i = 0; i < kLanes / 2; ++i) {
      next[i] = hn::ConcatEven(tag, rows[2 * i + 1], rows[2 * i]);
      next[kLanes / 2 + i] = hn::ConcatOdd(tag, rows[2 * i + 1], rows[2 * i]);
    }
#pragma GCC unroll 16
    for (int i = 0; i < kLanes; ++i) rows[i] = next[i];
  }
#pragma GCC unroll 16
  for (int i = 0; i < kLanes; ++i) hn::StoreU(rows[i], tag, to + i * to_stride);
#endif
}

void copy_singly(MatrixView<float> from, int64_t rows, int64_t columns, float* to,
                 int64_t to_stride) {
  for (int64_t row = 0; row < rows; ++row)
    for (int64_t column = 0; column < columns; ++column)
      std::memcpy(to + row * to_stride + column, from.at(row, column), sizeof(float));
}

void copy_to_rows(MatrixView<float> from, int64_t rows, int64_t columns, float* to,
                  int64_t to_stride) {
  if (from.row_stride != 1) return copy_singly(from, rows, columns, to, to_stride);
  const int64_t whole_rows = rows / kLanes * kLanes;
  const int64_t whole_columns = columns / kLanes * kLanes;
  for (int64_t column = 0; column < whole_columns; column += kLanes)
    for (int64_t row = 0; row < whole_rows; row += kLanes)
      transpose_square(from.at(row, column), from.column_stride, to + row * to_stride + column,
                       to_stride);
  if (whole_columns < columns)
    copy_singly(from.from(0, whole_columns), whole_rows, columns - whole_columns,
                to + whole_columns, to_stride);
  if (whole_rows < rows)
    copy_singly(from.from(whole_rows, 0), rows - whole_rows, columns, to + whole_rows * to_stride,
                to_stride);
}

void copy_to_panels(MatrixView<float> from, int64_t depth, int64_t columns, float* packed) {
  // Few enough rows at a time that their pages and lines stay cached from panel to panel.
  constexpr int64_t kRowsAtOnce = 16;
  const int64_t copied = from.column_stride == 1 ? columns / kPanelWidth * kPanelWidth : 0;
  for (int64_t first = 0; first < depth; first += kRowsAtOnce)
    for (int64_t column = 0; column < copied; column += kPanelWidth)
      for (int64_t row = first; row < std::min(depth, first + kRowsAtOnce); ++row) {
        const float* source = from.data + row * from.row_stride + column;
        float* target = packed + column * depth + row * kPanelWidth;
        std::memcpy(target, source, kPanelWidth * sizeof(float));
      }
  for (int64_t column = copied; column < columns; column += kPanelWidth) {
    const int64_t width = std::min(kPanelWidth, columns - column);
    float* panel = packed + column * depth;
    if (width < kPanelWidth) std::fill_n(panel, depth * kPanelWidth, 0.0F);
    copy_to_rows(from.from(0, column), depth, width, panel, kPanelWidth);
  }
}

}  // namespace packing

using packing::copy_to_panels;
using packing::copy_to_rows;

}  // namespace troupe::core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace troupe::core {

HWY_EXPORT(copy_to_rows);
HWY_EXPORT(copy_to_panels);

void pack_rows(MatrixView<float> matrix, int64_t rows, int64_t columns, float* to,
               int64_t to_stride) {
  HWY_DYNAMIC_DISPATCH(copy_to_rows)(matrix, rows, columns, to, to_stride);
}

void pack_panels(MatrixView<float> matrix, int64_t depth, int64_t columns, float* packed) {
  HWY_DYNAMIC_DISPATCH(copy_to_panels)(matrix, depth, columns, packed);
}

void pack_matrix(MatrixView<float> matrix, int64_t depth, int64_t columns, float* packed) {
  if (depth == 0) return;
  parallel_for(panel_count(columns), depth * kPanelWidth, [&](int64_t begin, int64_t end) {
    const int64_t first = begin * kPanelWidth;
    const int64_t width = std::min(end * kPanelWidth, columns) - first;
    pack_panels(matrix.from(0, first), depth, width, packed + first * depth);
  });
}

}  // namespace troupe::core
#endif
