#pragma once

#include <cstdint>

#include "compute/kernels/gemm.hpp"

// The part of the matrix product that is compiled for each SIMD target.
namespace troupe::core {

// The block of sums that stays in registers.
struct TileShape {
  int64_t rows;
  int64_t columns;
  int64_t lanes;  // floats in a vector
};

// The tile that a product with this many rows uses.
TileShape tile_shape(int64_t product_rows);

// Elements at data[column / kPanelWidth * panel_stride + row * row_stride + column % kPanelWidth].
// That describes a row-major matrix as well as a packed one.
struct Panels {
  const float* data;
  int64_t row_stride;
  int64_t panel_stride;

  Panels from(int64_t row, int64_t column) const {
    return {data + column / kPanelWidth * panel_stride + row * row_stride + column % kPanelWidth,
            row_stride, panel_stride};
  }
};

// A product that is at most one tile wide. The right operand is read in whole vectors.
struct Strip {
  int64_t rows;
  int64_t depth;
  int64_t columns;
  const float* left;
  int64_t left_stride;
  Panels right;
  Panels upcoming;  // as deep; fetched from memory meanwhile, unless its data is null
  float* out;
  int64_t out_stride;
  const float* earlier_sums;  // over the depth before this strip, unless null
  int64_t earlier_stride;
  Epilogue epilogue;
};

void multiply_strip(const Strip& strip);

// Applies a product's epilogue to its sums, which are [rows, panel_count(columns) * kPanelWidth].
void finish_product(const Product& product, const float* sums);

// Copies a matrix into row-major order.
void pack_rows(MatrixView<float> matrix, int64_t rows, int64_t columns, float* to,
               int64_t to_stride);

// pack_matrix on this thread.
void pack_panels(MatrixView<float> matrix, int64_t depth, int64_t columns, float* packed);

}  // namespace troupe::core
