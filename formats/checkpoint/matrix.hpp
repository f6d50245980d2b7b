#pragma once

#include <string>
#include <vector>

#include "graph/derived_weights.hpp"
#include "graph/function_builder.hpp"
#include "graph/panel_layout.hpp"

namespace troupe::core {

// A layer's matrix, as [outputs, inputs] whatever its file holds. Nothing here reads it: each step
// is a recipe, which the worker that needs the result follows.
class Matrix {
 public:
  static Matrix of_floats(std::string name, WeightPointer floats);
  // `pack` gives the parts that layout. Each of them has a row for each of the matrix's.
  static Matrix quantized(std::string name, const PanelLayout& layout, Operation pack,
                          std::vector<WeightPointer> parts);

  int64_t row_count() const { return parts_[0]->shape[row_axis()]; }
  int64_t depth() const { return layout_.depth; }

  Matrix rows(int64_t first, int64_t count) const;
  // Row i of the result is row indices[i] of this, for an int64 list. The list is shared, so make
  // it once for all layers.
  Matrix rows(const Tensor& indices) const;
  // A quantised matrix becomes float32 by this.
  Matrix transposed() const;

  // For troupe.Linear and troupe.GatherColumns, whose attribute "columns" is row_count().
  Operand packed() const;
  // As float32 [row_count, depth].
  Operand floats() const;

 private:
  Matrix() = default;

  int64_t row_axis() const { return is_transposed_ ? 1 : 0; }

  std::string name_;
  PanelLayout layout_;
  Operation pack_;  // only if it is quantised
  std::vector<WeightPointer> parts_;
  bool is_transposed_ = false;  // its one part is [depth, row_count]
};

}  // namespace troupe::core
