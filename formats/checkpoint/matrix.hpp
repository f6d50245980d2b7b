#pragma once

#include <memory>
#include <string>
#include <vector>

#include "graph/block_format.hpp"
#include "graph/function_builder.hpp"

namespace troupe::core {

// A layer's matrix, as [outputs, inputs] whatever its file holds. Nothing here reads it: each step
// is a recipe, which the worker that needs the result follows.
class Matrix {
 public:
  using Part = std::shared_ptr<const Weight>;

  static Matrix of_floats(std::string name, Part floats);
  // Each part has a row for each of the matrix's.
  static Matrix of_blocks(std::string name, const BlockFormat& format, int64_t depth,
                          std::vector<Part> parts);

  int64_t row_count() const { return parts_[0]->shape[row_axis()]; }
  int64_t depth() const { return depth_; }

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
  const BlockFormat* format_ = nullptr;  // null for floats
  int64_t depth_ = 0;
  std::vector<Part> parts_;
  bool is_transposed_ = false;  // its one part is [depth, row_count]
};

}  // namespace troupe::core
