// The matrix product of the types that models seldom use.

#include <algorithm>
#include <type_traits>

#include "base/rounding.hpp"
#include "compute/kernels/double_block.hpp"
#include "compute/kernels/gemm.hpp"
#include "compute/parallel.hpp"

namespace troupe::core {
namespace {

// A block of the right operand is copied, so that the innermost loop is dense and of fixed length,
// which the compiler vectorises.
constexpr int64_t kPlainBlockColumns = kPanelWidth;
constexpr int64_t kPlainBlockDepth = 128;

// Unsigned, so that overflow wraps.
template <class T>
using Wrapping =
    std::conditional_t<std::is_integral_v<T>, std::make_unsigned<T>, std::type_identity<T>>::type;

template <class T>
void add_plain_block(int64_t rows, int64_t depth, int64_t columns, MatrixView<T> left,
                     MatrixView<T> right, T* out, int64_t out_stride) {
  Wrapping<T> block[kPlainBlockDepth][kPlainBlockColumns];
  for (int64_t step = 0; step < depth; ++step)
    for (int64_t column = 0; column < kPlainBlockColumns; ++column)
      block[step][column] = column < columns ? *right.at(step, column) : 0;
  if constexpr (std::is_same_v<T, double>)
    return add_double_block(rows, depth, columns, left, block[0], out, out_stride);
  for (int64_t row = 0; row < rows; ++row) {
    Wrapping<T> sums[kPlainBlockColumns] = {};
    for (int64_t step = 0; step < depth; ++step) {
      const Wrapping<T> element = *left.at(row, step);
#pragma GCC unroll 16
      for (int64_t column = 0; column < kPlainBlockColumns; ++column)
        sums[column] += element * block[step][column];
    }
    for (int64_t column = 0; column < columns; ++column)
      out[row * out_stride + column] += sums[column];
  }
}

}  // namespace

template <class T>
void multiply_plain(int64_t rows, int64_t depth, int64_t columns, MatrixView<T> left,
                    MatrixView<T> right, T* out) {
  constexpr int64_t kBlockRows = 192;
  std::fill_n(out, rows * columns, T{0});
  const int64_t across = divide_up(columns, kPlainBlockColumns);
  const int64_t down = divide_up(rows, kBlockRows);
  const double cost = 1.0 * std::min(rows, kBlockRows) * depth * kPlainBlockColumns;
  parallel_for(down * across, cost, [&](int64_t begin, int64_t end) {
    for (int64_t block = begin; block < end; ++block) {
      const int64_t row = block / across * kBlockRows;
      const int64_t column = block % across * kPlainBlockColumns;
      for (int64_t step = 0; step < depth; step += kPlainBlockDepth)
        add_plain_block(std::min(kBlockRows, rows - row), std::min(kPlainBlockDepth, depth - step),
                        std::min(kPlainBlockColumns, columns - column), left.from(row, step),
                        right.from(step, column), out + row * columns + column, columns);
    }
  });
}

#define TROUPE_PLAIN_PRODUCT(T)                                                            \
  template void multiply_plain<T>(int64_t, int64_t, int64_t, MatrixView<T>, MatrixView<T>, \
                                  std::add_pointer_t<T>)
TROUPE_PLAIN_PRODUCT(double);
TROUPE_PLAIN_PRODUCT(int32_t);
TROUPE_PLAIN_PRODUCT(int64_t);
TROUPE_PLAIN_PRODUCT(uint32_t);
TROUPE_PLAIN_PRODUCT(uint64_t);
#undef TROUPE_PLAIN_PRODUCT

}  // namespace troupe::core
