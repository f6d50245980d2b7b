#include "compute/kernels/walk.hpp"

#include <algorithm>

#include "compute/parallel.hpp"

namespace troupe::core {
namespace {

void move_along(Walk::Offsets& offsets, const Walk::Axis& axis, int64_t steps) {
  for (size_t k = 0; k < Walk::kMostArrays; ++k) offsets[k] += axis.strides[k] * steps;
}

void step_along(Walk::Offsets& offsets, const Walk::Axis& axis) {
  for (size_t k = 0; k < Walk::kMostArrays; ++k) offsets[k] += axis.strides[k];
}

}  // namespace

void Walk::add(const Axis& axis) {
  if (axis.size == 1) return;
  Offsets whole = {};
  move_along(whole, axis, axis.size);
  if (rank_ > 0 && innermost().strides == whole)
    axes_[rank_ - 1] = {innermost().size * axis.size, axis.strides};
  else
    axes_.at(rank_++) = axis;
}

Walk::Axis Walk::remove(int64_t axis) {
  if (rank_ == 0) return kSingle;
  const Axis removed = axes_[axis];
  std::copy(axes_.begin() + axis + 1, axes_.begin() + rank_, axes_.begin() + axis);
  --rank_;
  return removed;
}

int64_t Walk::size() const {
  int64_t product = 1;
  for (int64_t axis = 0; axis < rank_; ++axis) product *= axes_[axis].size;
  return product;
}

void Walk::visit(int64_t begin, int64_t end, Run run) const {
  if (begin >= end) return;
  const Axis& inner = innermost();
  std::array<int64_t, kMostAxes> index = {};
  Offsets row = {};
  int64_t position = begin;
  if (begin > 0) {
    int64_t rest = begin / inner.size;
    for (int64_t axis = rank_ - 2; axis >= 0; --axis) {
      index[axis] = rest % axes_[axis].size;
      rest /= axes_[axis].size;
      move_along(row, axes_[axis], index[axis]);
    }
  }
  for (int64_t skipped = begin % inner.size; position < end; skipped = 0) {
    const int64_t count = std::min(inner.size - skipped, end - position);
    if (skipped > 0) move_along(row, inner, skipped);
    run(row, position, count);
    if (skipped > 0) move_along(row, inner, -skipped);
    position += count;
    for (int64_t axis = rank_ - 2; axis >= 0; --axis) {
      step_along(row, axes_[axis]);
      if (++index[axis] < axes_[axis].size) break;
      move_along(row, axes_[axis], -index[axis]);
      index[axis] = 0;
    }
  }
}

void Walk::visit_in_parallel(double cost_each, Run run) const {
  parallel_for(size(), cost_each, [&](int64_t begin, int64_t end) { visit(begin, end, run); });
}

Shape broadcast_strides(const Shape& from, int64_t rank) {
  const Shape dense = from.strides();
  Shape strides;
  for (int64_t axis = from.rank() - rank; axis < from.rank(); ++axis)
    strides.push_back(axis < 0 || from[axis] == 1 ? 0 : dense[axis]);
  return strides;
}

}  // namespace troupe::core
