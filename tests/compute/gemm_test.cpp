#include "compute/kernels/gemm.hpp"

#include <limits>
#include <random>
#include <vector>

#include <gtest/gtest.h>

#include "compute/parallel.hpp"
#include "tests/support/simd_targets.hpp"

namespace troupe::core {
namespace {

// Small integers, so that every order of summing gives the same result.
std::vector<float> small_integers(int64_t count, unsigned seed) {
  std::minstd_rand random(seed);
  std::vector<float> values(count);
  for (float& value : values) value = static_cast<int>(random() % 7) - 3;
  return values;
}

struct ProductSizes {
  int64_t rows;
  int64_t depth;
  int64_t columns;
};

enum class Layout { kRows, kTransposed, kPacked };

MatrixView<float> view_of(const std::vector<float>& data, int64_t rows, int64_t columns,
                          Layout layout) {
  return layout == Layout::kTransposed ? MatrixView<float>{data.data(), 1, rows}
                                       : MatrixView<float>{data.data(), columns, 1};
}

void check_product(ProductSizes sizes, Layout left_layout, Layout right_layout,
                   bool full_epilogue) {
  const auto [rows, depth, columns] = sizes;
  const int64_t stride = columns + 3;
  const auto left = small_integers(rows * depth, 1);
  const auto right = small_integers(depth * columns, 2);
  const auto column_bias = small_integers(columns, 3);
  const auto row_bias = small_integers(rows, 4);
  const auto factors = small_integers(columns, 7);
  const auto shifts = small_integers(columns, 8);
  const auto gate = small_integers(rows * stride, 5);
  auto out = small_integers(rows * stride, 6);
  Product product = {.rows = rows,
                     .depth = depth,
                     .columns = columns,
                     .left = view_of(left, rows, depth, left_layout),
                     .right = view_of(right, depth, columns, right_layout),
                     .out = out.data(),
                     .out_stride = stride};
  if (full_epilogue)
    product.epilogue = {.scale = 0.5F,
                        .column_bias = column_bias.data(),
                        .row_bias = row_bias.data(),
                        .scaling = {factors.data(), shifts.data()},
                        .residual = out.data(),
                        .activation = Activation::kRelu,
                        .gate = gate.data()};

  std::vector<float> want = out;
  for (int64_t row = 0; row < rows; ++row)
    for (int64_t column = 0; column < columns; ++column) {
      const float* a = product.left.at(row, 0);
      const float* b = product.right.at(0, column);
      float sum = 0;
      for (int64_t k = 0; k < depth; ++k)
        sum += a[k * product.left.column_stride] * b[k * product.right.row_stride];
      const int64_t at = row * stride + column;
      if (full_epilogue) {
        sum = (sum / 2 + column_bias[column] + row_bias[row]) * factors[column] + shifts[column];
        sum = std::max(0.0F, sum + out[at]) * gate[at];
      }
      want[at] = sum;
    }

  const std::vector<float> before = out;
  std::vector<float> packed(packed_size(depth, columns) + 1);
  on_every_simd_target([&] {
    std::ranges::copy(before, out.begin());
    if (right_layout == Layout::kPacked) {
      pack_matrix(product.right, depth, columns, packed.data());
      product.packed_right = packed.data();
    }
    multiply(product);
    EXPECT_TRUE(out == want) << rows << "x" << depth << "x" << columns << ", layouts "
                             << static_cast<int>(left_layout) << static_cast<int>(right_layout);
  });
}

TEST(MatrixProduct, EqualsPlainLoopsInEveryLayoutOnEveryTarget) {
  const ProductSizes cases[] = {
      {0, 3, 4},    {3, 0, 5},     {3, 4, 0},     {1, 1, 1},    {1, 37, 64},  {1, 50, 333},
      {1, 9, 48},   {1, 515, 410}, {2, 800, 70},  {5, 17, 15},  {6, 33, 320}, {7, 64, 65},
      {13, 1, 130}, {33, 35, 96},  {9, 1601, 17}, {200, 70, 3}, {230, 700, 9}};
  ThreadPool pool(3);
  pool.execute([&] {
    for (const ProductSizes& sizes : cases)
      for (const Layout right : {Layout::kRows, Layout::kTransposed, Layout::kPacked}) {
        check_product(sizes, Layout::kRows, right, true);
        run_serially([&] { check_product(sizes, Layout::kTransposed, right, false); });
      }
  });
}

TEST(MatrixProduct, GivesTheSameWhenCutByRowsOrByColumns) {
  ThreadPool pool(4);
  pool.execute([&] {
    for (const ProductSizes& sizes : {ProductSizes{200, 60, 70}, {100, 60, 140}, {3, 200, 500}})
      check_product(sizes, Layout::kRows, Layout::kPacked, true);
  });
}

TEST(MatrixProduct, WrapsIntegers) {
  const int32_t left[] = {std::numeric_limits<int32_t>::max(), 1};
  const int32_t right[] = {2, 3};
  int32_t out = 0;
  multiply_plain<int32_t>(1, 2, 1, {left, 2}, {right, 1}, &out);
  EXPECT_EQ(out, 1);
}

TEST(MatrixProduct, MultipliesDoublesAsItDoesIntegersOnEveryTarget) {
  constexpr int64_t kRows = 200;
  constexpr int64_t kDepth = 130;
  constexpr int64_t kColumns = 21;
  std::vector<int64_t> integers(kRows * kDepth);
  for (size_t i = 0; i < integers.size(); ++i) integers[i] = static_cast<int64_t>(i * i % 101) - 50;
  const std::vector<double> reals(integers.begin(), integers.end());
  std::vector<int64_t> want(kRows * kColumns);
  multiply_plain<int64_t>(kRows, kDepth, kColumns, {integers.data(), 1, kRows},
                          {integers.data(), kColumns}, want.data());
  on_every_simd_target([&] {
    std::vector<double> got(want.size());
    multiply_plain<double>(kRows, kDepth, kColumns, {reals.data(), 1, kRows},
                           {reals.data(), kColumns}, got.data());
    EXPECT_EQ(got, std::vector<double>(want.begin(), want.end()));
  });
}

}  // namespace
}  // namespace troupe::core
