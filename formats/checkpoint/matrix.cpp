#include "formats/checkpoint/matrix.hpp"

#include <algorithm>
#include <stdexcept>

#include "graph/derived_weights.hpp"
#include "graph/panel_layout.hpp"

namespace troupe::core {

Matrix Matrix::of_floats(std::string name, Part floats) {
  Matrix matrix;
  matrix.name_ = std::move(name);
  matrix.depth_ = floats->shape[1];
  matrix.parts_ = {std::move(floats)};
  return matrix;
}

Matrix Matrix::of_blocks(std::string name, const BlockFormat& format, int64_t depth,
                         std::vector<Part> parts) {
  Matrix matrix;
  matrix.name_ = std::move(name);
  matrix.format_ = &format;
  matrix.depth_ = depth;
  matrix.parts_ = std::move(parts);
  return matrix;
}

Matrix Matrix::rows(int64_t first, int64_t count) const {
  if (first < 0 || count < 1 || count > row_count() - first)
    throw ModelError("tensor \"{}\" has no {} rows from {} on", name_, count, first);
  Matrix result = *this;
  for (Part& part : result.parts_) part = sliced(part, row_axis(), first, count);
  return result;
}

Matrix Matrix::rows(const Tensor& indices) const {
  for (const int64_t row : indices.elements<int64_t>())
    if (row < 0 || row >= row_count()) throw ModelError("tensor \"{}\" has no row {}", name_, row);
  Matrix result = *this;
  for (Part& part : result.parts_) part = gathered(part, row_axis(), indices);
  return result;
}

Matrix Matrix::transposed() const {
  Matrix result = format_ == nullptr ? *this : of_floats(name_, floats()->weight);
  result.depth_ = row_count();
  result.is_transposed_ = !is_transposed_;
  return result;
}

Operand Matrix::packed() const {
  const PanelLayout layout = PanelLayout::of_floats(parts_[0]->type, depth_);
  const Operation pack = Operation::own(
      "PackMatrix", {{"columns", row_count()}, {"transposed", int64_t{is_transposed_ ? 0 : 1}}});
  return constant_operand(name_,
                          derived_weight(layout.type(), layout.shape(row_count()), pack, parts_));
}

Operand Matrix::floats() const {
  Part whole = parts_[0];
  if (is_transposed_)
    whole = derived_weight(whole->type, {row_count(), depth_}, {"Transpose"}, {whole});
  return constant_operand(name_, as_float32(whole));
}

}  // namespace troupe::core
