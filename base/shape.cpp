#include "base/shape.hpp"

#include <fmt/format.h>

#include "base/error.hpp"

namespace troupe::core {

Shape::Shape(std::span<const int64_t> dims) {
  for (int64_t dim : dims) push_back(dim);
}

void Shape::push_back(int64_t dim) {
  if (rank_ == kMaxRank) throw LimitError("a tensor may have at most {} axes", kMaxRank);
  dims_[rank_++] = dim;
}

int64_t Shape::element_count() const {
  int64_t nonzero = 1;
  bool empty = false;
  for (int64_t dim : *this) {
    if (dim < 0) throw ModelError("shape {} has a negative size", *this);
    empty |= dim == 0;
    if (dim > 0 && (__builtin_mul_overflow(nonzero, dim, &nonzero) || nonzero > kMaxElements))
      throw LimitError("the size of shape {} overflows", *this);
  }
  return empty ? 0 : nonzero;
}

Shape Shape::strides() const {
  Shape result = *this;
  int64_t stride = 1;
  for (int64_t axis = rank_ - 1; axis >= 0; --axis) {
    result[axis] = stride;
    stride *= dims_[axis];
  }
  return result;
}

std::string to_string(const Shape& shape) {
  return fmt::format("[{}]", fmt::join(shape.begin(), shape.end(), ","));
}

int64_t normalize_axis(int64_t axis, int64_t rank) {
  if (axis < -rank || axis >= rank)
    throw ModelError("axis {} is out of range for rank {}", axis, rank);
  return axis < 0 ? axis + rank : axis;
}

}  // namespace troupe::core
