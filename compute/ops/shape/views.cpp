// Operators that give the same elements another shape.

#include <algorithm>

#include "compute/op_table.hpp"
#include "compute/ops/arguments.hpp"
#include "compute/ops/symbolic_elements.hpp"

namespace troupe::core {
namespace {

Facts viewed_as(const Fact& x, const SymbolicShape& shape) {
  if (has_known_elements(x))
    if (const auto concrete = followed_shape(shape))
      return {Fact::of_elements(x.type, *concrete, *x.elements())};
  return {{x.type, shape}};
}

// Whether `size` is a factor of `count`. Otherwise the quotient is opaque, and so is its product.
bool is_factor_of(const Dim& size, const Dim& count) {
  return same(floor_div(count, size) * size, count);
}

// The number of elements decides one size, unless another may be 0.
void deduce_only_unknown(Dims& dims, const Dim& count) {
  const auto unknown = std::ranges::find_if(dims, &Dim::is_unknown);
  if (unknown == dims.end()) return;
  Dim others = 1;
  for (const Dim& size : dims)
    if (&size != &*unknown) others = others * size;
  if (at_most(1, others)) *unknown = floor_div(count, others);
}

class Reshape final : public ViewOp {
 public:
  explicit Reshape(const Operation& operation) : allow_zero_(operation.flag("allowzero")) {}

  Facts infer(InputFacts in) const override {
    const Fact& x = in[0];
    const std::optional<Dims> asked = listed_sizes(in[1], "the shape");
    if (!asked) return {{x.type}};
    const SymbolicShape asked_shape = *asked;
    const Dim count = x.shape.element_count();

    Dims dims;
    std::optional<size_t> open_axis;
    Dim product = 1;
    for (const Dim& size : *asked) {
      if (size.is(-1) && !open_axis) {
        open_axis = dims.size();
        dims.emplace_back();
        continue;
      }
      if (size.is_constant() && size.is_negative())
        throw ModelError("the shape {} may have one -1, and no other negative size", asked_shape);
      dims.push_back(resolved(size, std::ssize(dims), x.shape));
      product = product * dims.back();
    }
    if (open_axis) dims[*open_axis] = floor_div(count, product);
    const bool fails = open_axis ? product.is(0) || (count.is_constant() && product.is_constant() &&
                                                     !is_factor_of(product, count))
                                 : differ(product, count);
    const bool overflows = product.is_unknown() && x.shape.concrete() && all_constants(asked);
    if (fails || overflows) throw ModelError("{} cannot be reshaped to {}", x.shape, asked_shape);
    deduce_only_unknown(dims, count);
    return viewed_as(x, dims);
  }

 private:
  // A 0 asks for the input's size on that axis, so a symbol stands only if that size is 0 with it.
  Dim resolved(const Dim& size, int64_t axis, const SymbolicShape& from) const {
    if (!size.is_nonnegative()) return {};
    if (allow_zero_ || at_most(1, size)) return size;
    if (!from.has_rank()) return {};
    if (size.is(0)) {
      if (axis >= from.rank())
        throw ModelError("a 0 on axis {} has no size to copy from {}", axis, from);
      return from[axis];
    }
    return axis >= from.rank() || is_factor_of(size, from[axis]) ? size : Dim::unknown();
  }

  bool allow_zero_;
};

class Flatten final : public ViewOp {
 public:
  explicit Flatten(const Operation& operation) : axis_(operation.integer("axis", 1)) {}

  Facts infer(InputFacts in) const override {
    const SymbolicShape& shape = in[0].shape;
    if (!shape.has_rank()) return {{in[0].type, Dims{axis_ == 0 ? Dim(1) : Dim(), Dim()}}};
    const int64_t axis = axis_ == shape.rank() ? axis_ : normalize_axis(axis_, shape.rank());
    return viewed_as(in[0], Dims{shape.product(0, axis), shape.product(axis, shape.rank())});
  }

 private:
  int64_t axis_;
};

class Squeeze final : public ViewOp {
 public:
  explicit Squeeze(const Operation& operation) : axes_(operation, "axes", 1) {}

  Facts infer(InputFacts in) const override {
    const Fact& x = in[0];
    const std::optional<Dims> listed = axes_.sizes(in);
    if (!x.shape.has_rank() || !listed) return {{x.type}};
    if (listed->empty()) return without_ones(x);
    const auto constants = all_constants(listed);
    if (std::ssize(*listed) > x.shape.rank())
      throw ModelError("{} axes cannot be taken from {}", listed->size(), x.shape);
    if (!constants) return {{x.type, SymbolicShape::of_rank(x.shape.rank() - std::ssize(*listed))}};

    const Shape axes = distinct_axes(*constants, x.shape.rank());
    Dims dims;
    for (int64_t axis = 0; axis < x.shape.rank(); ++axis) {
      if (std::ranges::count(axes, axis) == 0)
        dims.push_back(x.shape[axis]);
      else if (differ(x.shape[axis], 1))
        throw ModelError("axis {} of {} is not of size 1", axis, x.shape);
    }
    return viewed_as(x, dims);
  }

 private:
  static Facts without_ones(const Fact& x) {
    Dims dims;
    for (const Dim& dim : x.shape.dims()) {
      if (differ(dim, 1))
        dims.push_back(dim);
      else if (!dim.is(1))
        return {{x.type}};
    }
    return viewed_as(x, dims);
  }

  ListArgument axes_;
};

class Unsqueeze final : public ViewOp {
 public:
  explicit Unsqueeze(const Operation& operation) : axes_(operation, "axes", 1) {}

  Facts infer(InputFacts in) const override {
    const Fact& x = in[0];
    if (!axes_.is_given(in)) throw ModelError("its axes are missing");
    const std::optional<Dims> listed = axes_.sizes(in);
    if (!x.shape.has_rank() || !listed) return {{x.type}};
    const SymbolicShape vague = SymbolicShape::of_rank(x.shape.rank() + std::ssize(*listed));
    const auto constants = all_constants(listed);
    if (!constants) return {{x.type, vague}};

    const Shape axes = distinct_axes(*constants, vague.rank());
    Dims dims;
    auto next = x.shape.dims().begin();
    for (int64_t axis = 0; axis < vague.rank(); ++axis)
      dims.push_back(std::ranges::count(axes, axis) > 0 ? Dim(1) : *next++);
    return viewed_as(x, dims);
  }

 private:
  ListArgument axes_;
};

}  // namespace

void add_view_ops(OpTable& table) {
  constexpr uint32_t kTraits = kView | kReadsUnaligned;
  const OpSpec with_axes = {.inputs = {1, 2}, .traits = kTraits, .shape_inputs = {1}};
  table.add<Reshape>("Reshape",
                     {.since = 5, .inputs = {2, 2}, .traits = kTraits, .shape_inputs = {1}});
  table.add<Flatten>("Flatten", {.traits = kTraits});
  table.add<Squeeze>("Squeeze", with_axes);
  table.add<Unsqueeze>("Unsqueeze", with_axes);
}

}  // namespace troupe::core
