#include "compute/kernels/axis_order.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace troupe::core {

AxisOrder::AxisOrder(const Operation& operation, std::string_view attribute)
    : order_(operation.integers(attribute)) {
  if (std::ssize(order_) > Shape::kMaxRank)
    throw ModelError("{} has {} axes, and the most is {}", attribute, order_.size(),
                     Shape::kMaxRank);
  for (int64_t axis = 0; axis < std::ssize(order_); ++axis)
    if (std::ranges::count(order_, axis) != 1)
      throw ModelError("{} {} is not a permutation", attribute, Shape(order_));
}

AxisOrder AxisOrder::inverse() const {
  AxisOrder result = *this;
  for (size_t axis = 0; axis < order_.size(); ++axis) result.order_[order_[axis]] = axis;
  return result;
}

SymbolicShape AxisOrder::of(const SymbolicShape& shape) const {
  if (order_.empty()) return shape;
  if (!shape.has_rank()) return SymbolicShape::of_rank(std::ssize(order_));
  if (shape.rank() != std::ssize(order_))
    throw ModelError("the permutation {} does not fit the shape {}", Shape(order_), shape);
  Dims dims;
  for (const int64_t axis : order_) dims.push_back(shape[axis]);
  return dims;
}

StridedShape AxisOrder::of(const Shape& shape, int64_t rank) const {
  const Shape dense = shape.strides();
  StridedShape result;
  for (int64_t axis = shape.rank() - rank; axis < shape.rank(); ++axis) {
    const int64_t source = axis < 0 || order_.empty() ? axis : order_[axis];
    const int64_t size = axis < 0 ? 1 : shape[source];
    result.sizes.push_back(size);
    result.strides.push_back(size == 1 ? 0 : dense[source]);
  }
  return result;
}

}  // namespace troupe::core
