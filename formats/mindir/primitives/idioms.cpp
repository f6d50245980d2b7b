#include "formats/mindir/primitives/idioms.hpp"

#include <numeric>

namespace troupe::core::mindir {

Operand shape_of(Site& site, const Operand& x, int64_t first, int64_t end) {
  Attributes range;
  if (first != 0) range["start"] = first;
  if (end != kPastTheEnd) range["end"] = end;
  return site.apply("Shape", {x}, std::move(range));
}

Operand size_along(Site& site, const Operand& x, int64_t axis) {
  return gather(site, shape_of(site, x), integer_operand(axis));
}

// To ONNX, a 0 would otherwise mean the size that the axis has.
Operand reshape(Site& site, const Operand& x, const Operand& sizes) {
  return site.apply("Reshape", {x, sizes}, {{"allowzero", int64_t{1}}});
}

Operand flat(Site& site, const Operand& x) {
  return reshape(site, x, constant(Integers{-1}));
}

Operand unsqueeze(Site& site, const Operand& x, const Integers& axes) {
  return axes.empty() ? x : site.apply("Unsqueeze", {x, constant(axes)});
}

Operand along_channels(Site& site, const Operand& vector, int64_t rank) {
  Integers axes;
  for (int64_t axis = 2; axis < rank; ++axis) axes.push_back(axis - 1);
  return unsqueeze(site, vector, axes);
}

Operand squeeze(Site& site, const Operand& x, const Integers& axes) {
  return axes.empty() ? x : site.apply("Squeeze", {x, constant(axes)});
}

Operand swap_axes(Site& site, const Operand& x, int64_t rank, int64_t a, int64_t b) {
  Integers order(rank);
  std::iota(order.begin(), order.end(), 0);
  std::swap(order[normalize_axis(a, rank)], order[normalize_axis(b, rank)]);
  return site.apply("Transpose", {x}, {{"perm", order}});
}

Operand concat(Site& site, Operands parts, int64_t axis) {
  return site.apply("Concat", std::move(parts), {{"axis", axis}});
}

Operand slice(Site& site, const Operand& x, int64_t axis, int64_t first, int64_t end) {
  return site.apply(
      "Slice", {x, constant(Integers{first}), constant(Integers{end}), constant(Integers{axis})});
}

Operand gather(Site& site, const Operand& x, const Operand& indices, int64_t axis) {
  return site.apply("Gather", {x, indices}, {{"axis", axis}});
}

Operand broadcast_like(Site& site, const Operand& x, const Operand& like) {
  return site.apply("Expand", {x, shape_of(site, like)});
}

Operand count_up_to(Site& site, const Operand& end) {
  return site.apply("Range", {integer_operand(0), end, integer_operand(1)});
}

Operand reduce(Site& site, std::string type, const Operand& x, const Operand& axes, bool keeps) {
  return site.apply(std::move(type), {x, axes}, {{"keepdims", int64_t{keeps}}});
}

Operand scaled(Site& site, const Operand& x, const Term& factor) {
  if (factor.is_constant() && factor.real() == 1) return x;
  return site.apply("Mul", {x, site.read(factor, site.element())});
}

Terms scalars_of(Site& site, const Term& term) {
  if (term.kind == Kind::kTuple) return {term.items().begin(), term.items().end()};
  if (term.kind != Kind::kTensor) return {term};
  Terms scalars;
  if (term.is_constant()) {
    std::ranges::transform(term.integers(), std::back_inserter(scalars), integer_term);
    return scalars;
  }
  const int64_t count = known_size(term.shape, 0);
  expect_supported(count <= 2 * Shape::kMaxRank, "so long a vector of settings");
  while (std::ssize(scalars) < count)
    scalars.push_back(
        Term::leaf({Kind::kScalar, term.element, SymbolicShape::scalar()},
                   gather(site, site.read(term), integer_operand(std::ssize(scalars)))));
  return scalars;
}

Term integer_term(int64_t integer) {
  return Term::leaf({Kind::kScalar, kInt64, SymbolicShape::scalar()}, integer_operand(integer));
}

Term first_of_several(Site& site, Terms computed) {
  while (computed.size() < site.result().items.size()) computed.push_back(Term::unsupported());
  return Term::tuple(std::move(computed));
}

int64_t known_size(const SymbolicShape& shape, int64_t axis) {
  if (!shape.has_rank() || !shape[axis].is_constant())
    throw ModelError("the size of axis {} must be known at load", axis);
  return shape[axis].constant();
}

void expect_supported(bool is_supported, std::string_view setting) {
  if (!is_supported) throw ModelError("{} is not supported", setting);
}

}  // namespace troupe::core::mindir
