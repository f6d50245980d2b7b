#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "graph/operation.hpp"
#include "graph/symbolic_shape.hpp"

namespace troupe::core {

// Sizes with the strides that reach them, in elements. An axis of size 1 has stride 0, so it
// broadcasts.
struct StridedShape {
  Shape sizes;
  Shape strides;
};

// A Transpose that a fused operator has absorbed: it reads the tensor through strides instead.
class AxisOrder {
 public:
  AxisOrder() = default;
  // From an attribute like Transpose's "perm". Without it, the order stays.
  AxisOrder(const Operation& operation, std::string_view attribute);

  bool keeps_last_axis() const { return order_.empty() || order_.back() + 1 == std::ssize(order_); }
  AxisOrder inverse() const;

  // The shape after the Transpose. Throws for the wrong rank.
  SymbolicShape of(const SymbolicShape& shape) const;
  // The same, with axes of size 1 put in front to make up `rank`.
  StridedShape of(const Shape& shape, int64_t rank) const;

 private:
  std::vector<int64_t> order_;
};

}  // namespace troupe::core
