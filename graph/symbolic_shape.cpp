#include "graph/symbolic_shape.hpp"

#include <algorithm>
#include <stdexcept>

#include "base/error.hpp"

namespace troupe::core {
namespace {

void expect_allowed_rank(int64_t rank) {
  if (rank > Shape::kMaxRank)
    throw LimitError("a tensor may have at most {} axes, not {}", Shape::kMaxRank, rank);
}

}  // namespace

SymbolicShape::SymbolicShape(Dims dims) : dims_(std::move(dims)) {
  expect_allowed_rank(rank());
}

SymbolicShape SymbolicShape::of_rank(int64_t rank) {
  expect_allowed_rank(rank);
  return Dims(rank);
}

const Dims& SymbolicShape::dims() const {
  if (!dims_) throw std::logic_error("a shape rule took an unknown rank for known");
  return *dims_;
}

Dim SymbolicShape::product(int64_t first, int64_t last) const {
  Dim result = 1;
  for (int64_t axis = first; axis < last; ++axis) result = result * dims()[axis];
  return result;
}

std::optional<Shape> SymbolicShape::concrete() const {
  if (!dims_ || !std::ranges::all_of(*dims_, &Dim::is_constant)) return std::nullopt;
  Shape shape;
  for (const Dim& dim : *dims_) shape.push_back(dim.constant());
  return shape;
}

std::string to_string(const SymbolicShape& shape) {
  if (!shape.has_rank()) return "[...]";
  std::string text;
  for (const Dim& dim : shape.dims()) text += (text.empty() ? "" : ",") + to_string(dim);
  return "[" + text + "]";
}

SymbolicShape broadcast(const SymbolicShape& a, const SymbolicShape& b) {
  if (!a.has_rank() || !b.has_rank()) return {};
  const bool a_is_longer = a.rank() >= b.rank();
  Dims dims = (a_is_longer ? a : b).dims();
  const Dims& shorter = (a_is_longer ? b : a).dims();
  for (size_t i = 0; i < shorter.size(); ++i) {
    Dim& dim = dims[dims.size() - shorter.size() + i];
    if (differ(dim, shorter[i]) && differ(dim, 1) && differ(shorter[i], 1))
      throw ModelError("shapes {} and {} do not broadcast", a, b);
    dim = broadcast(dim, shorter[i]);
  }
  return dims;
}

bool may_broadcast_to(const SymbolicShape& from, const SymbolicShape& to) {
  if (!from.has_rank() || !to.has_rank()) return true;
  if (from.rank() > to.rank()) return false;
  for (int64_t axis = -from.rank(); axis < 0; ++axis)
    if (differ(from[axis], 1) && differ(from[axis], to[axis])) return false;
  return true;
}

bool same(const SymbolicShape& a, const SymbolicShape& b) {
  return a.has_rank() && a == b && std::ranges::none_of(a.dims(), &Dim::is_unknown);
}

SymbolicShape join(const SymbolicShape& a, const SymbolicShape& b) {
  if (!a.has_rank() || !b.has_rank() || a.rank() != b.rank()) return {};
  Dims dims = a.dims();
  for (int64_t axis = 0; axis < a.rank(); ++axis)
    if (dims[axis] != b[axis]) dims[axis] = Dim::unknown();
  return dims;
}

}  // namespace troupe::core
