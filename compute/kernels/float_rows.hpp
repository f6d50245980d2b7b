#pragma once

#include <string_view>

#include "compute/kernels/broadcast.hpp"

namespace troupe::core {

// An element-wise function of float32, in the widest vectors that this processor has.
struct FloatRow {
  std::string_view name;  // that of its operator, whose attributes are its last operands
  RowLoop loop;
  int operands;
  double cost;  // of one element, for parallel_for()
  ElementType first_operand = kFloat32;
  ElementType result = kFloat32;
};

// Null if there is none of that name.
const FloatRow* find_float_row(std::string_view name);

}  // namespace troupe::core
