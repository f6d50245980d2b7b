#pragma once

#include <algorithm>

#include "compute/kernels/gemm.hpp"

// A part of a product, as a product.
namespace troupe::core {

inline int64_t packed_depth(const Product& product) {
  return std::max(product.depth, product.packed_depth);
}

inline Epilogue epilogue_from(const Product& product, int64_t row, int64_t column) {
  Epilogue part = product.epilogue;
  if (part.column_bias != nullptr) part.column_bias += column;
  if (part.row_bias != nullptr) part.row_bias += row;
  part.scaling = part.scaling.from(column);
  if (part.residual != nullptr) part.residual += row * product.out_stride + column;
  if (part.gate != nullptr) part.gate += row * product.out_stride + column;
  return part;
}

inline Product rows_of(Product product, int64_t begin, int64_t end) {
  product.epilogue = epilogue_from(product, begin, 0);
  product.rows = end - begin;
  product.left = product.left.from(begin, 0);
  product.rounded_left = product.rounded_left.from(begin, 0);
  product.out += begin * product.out_stride;
  return product;
}

inline Product panels_of(Product product, int64_t begin, int64_t end) {
  const int64_t first = begin * kPanelWidth;
  product.epilogue = epilogue_from(product, 0, first);
  product.columns = std::min(end * kPanelWidth, product.columns) - first;
  if (product.packed_right != nullptr)
    product.packed_right += first * packed_depth(product);
  else if (product.narrow_right.data != nullptr)
    product.narrow_right.data = product.narrow_right.panel_of(first);
  else
    product.right = product.right.from(0, first);
  product.out += first;
  return product;
}

}  // namespace troupe::core
