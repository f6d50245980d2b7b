#pragma once

#include <cstdint>

#include "base/tensor.hpp"
#include "compute/kernels/integer_product.hpp"
#include "graph/fact.hpp"

// Tensors of int8 or uint8, brought to the signedness and layout that multiply_bytes() takes.
namespace troupe::core {

// Where the inputs of a quantised product or convolution are. The first is the first operand, and
// a scale comes just before its zero point.
struct QuantizedInputs {
  size_t a_zero;
  size_t b;
  size_t b_zero;
  size_t y_zero;  // 0 if there are no scales, and the output is the sums

  bool requantizes() const { return y_zero != 0; }
};

inline constexpr QuantizedInputs kIntegerInputs = {.a_zero = 2, .b = 1, .b_zero = 3, .y_zero = 0};
inline constexpr QuantizedInputs kQLinearInputs = {.a_zero = 2, .b = 3, .b_zero = 5, .y_zero = 7};

// Of what troupe.PackBytes makes of so many matrices.
Dims packed_bytes_dims(const Dim& matrices, const Dim& depth, const Dim& columns);

// What to xor the bytes of a left or right operand with.
uint8_t left_flip(ElementType type);
uint8_t right_flip(ElementType type);

// Zero points as int32, moved as `flip` moves their operand's bytes, and broadcast to a shape.
// `zero` may be null.
Tensor flipped_zeros(const Tensor& zero, ElementType type, uint8_t flip, const Shape& shape);

// A left operand [..., depth], with one zero point for each row.
class ByteRows {
 public:
  // `zero` is null, or broadcasts to [..., 1].
  ByteRows(const Tensor& matrix, const Tensor& zero);

  // A product of some rows, whose right operand is still to be set.
  BytePanelProduct product(int64_t first_row, int64_t rows) const;

 private:
  int64_t depth_;
  Tensor bytes_;
  Tensor sums_;
  Tensor zeros_;
};

}  // namespace troupe::core
