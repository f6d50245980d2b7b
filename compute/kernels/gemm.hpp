#pragma once

#include <cstdint>
#include <span>

#include "compute/kernels/activation.hpp"
#include "compute/kernels/channel_scaling.hpp"
#include "graph/panel_layout.hpp"

namespace troupe::core {

// Elements that someone else owns, at data[row * row_stride + column * column_stride].
template <class T>
struct MatrixView {
  const T* data = nullptr;
  int64_t row_stride = 0;
  int64_t column_stride = 1;

  const T* at(int64_t row, int64_t column) const {
    return data + row * row_stride + column * column_stride;
  }
  MatrixView from(int64_t row, int64_t column) const {
    return {at(row, column), row_stride, column_stride};
  }
  MatrixView transposed() const { return {data, column_stride, row_stride}; }

  friend bool operator==(const MatrixView&, const MatrixView&) = default;
};

// In floats.
constexpr int64_t packed_size(int64_t depth, int64_t columns) {
  return panel_count(columns) * depth * kPanelWidth;
}

// Writes packed_size(depth, columns) floats, in parallel. The matrix may start at any byte.
void pack_matrix(MatrixView<float> matrix, int64_t depth, int64_t columns, float* packed);

// What is done to each sum while it is in the cache:
//   out = activation(scaling(scale * sum + column_bias + row_bias) + residual) * gate
// Null parts are left out.
struct Epilogue {
  float scale = 1;
  const float* column_bias = nullptr;  // one for each column
  const float* row_bias = nullptr;     // one for each row
  ChannelScaling scaling;              // of the columns
  const float* residual = nullptr;     // laid out as `out`; `out` itself to accumulate
  Activation activation = Activation::kNone;
  const float* gate = nullptr;  // laid out as `out`, but elsewhere
};

// out[rows, columns] = left[rows, depth] x right[depth, columns]. Any size may be 0.
struct Product {
  int64_t rows = 0;
  int64_t depth = 0;
  int64_t columns = 0;
  MatrixView<float> left;
  MatrixView<float> right;              // packed on the fly, where that pays
  const float* packed_right = nullptr;  // from pack_matrix; if set, `right` is not read
  int64_t packed_depth = 0;             // the rows that were packed, if those are more than `depth`
  PackedPanels narrow_right;  // if set, in place of the others; `left` then has dense rows
  float* out = nullptr;
  int64_t out_stride = 0;  // between rows
  Epilogue epilogue;
  const float* next_packed_right = nullptr;  // of the same depth; fetched from memory meanwhile
  MatrixView<int32_t> rounded_left;  // from round_rows(); made here if it is needed and not set

  double cost() const { return 2.0 * rows * depth * columns; }
};

// What a product costs in the units of parallel_for().
constexpr double product_effort(int64_t rows, int64_t depth, int64_t columns) {
  constexpr double kCall = 100;
  constexpr double kMultiplyAddsAtOnce = 8;
  // Fetching an element of the right operand takes as long as using it in this many rows.
  constexpr double kRowsPerFetch = 8;
  return kCall + (rows + kRowsPerFetch) * depth * columns / kMultiplyAddsAtOnce;
}

// With a packed right operand, every kernel sums in one order, so a row's bits do not depend on how
// many rows there are: a chain of multiply-adds over each block of this depth, and then the blocks
// in turn.
int64_t summed_depth(int64_t depth);

// In parallel, where the work pays for that.
void multiply(const Product& product);
// Several products for the price of waking the threads once. Those of equal sizes are cut alike, so
// the gate or residual of one may be the output of such a one before it.
void multiply(std::span<const Product> products);
// For a caller that is inside a parallel loop already.
void multiply_on_this_thread(const Product& product);

// The plain product for double, int32_t, int64_t, uint32_t and uint64_t, in parallel. Integers
// wrap. `out` is dense.
template <class T>
void multiply_plain(int64_t rows, int64_t depth, int64_t columns, MatrixView<T> left,
                    MatrixView<T> right, T* out);

}  // namespace troupe::core
