// Operators that repeat their input.

#include "compute/kernels/strided.hpp"
#include "compute/op_table.hpp"
#include "compute/ops/arguments.hpp"
#include "compute/ops/symbolic_elements.hpp"

namespace troupe::core {
namespace {

std::optional<Dims> nonnegative_sizes(const Fact& fact, std::string_view name) {
  std::optional<Dims> sizes = listed_sizes(fact, name);
  if (sizes && std::ranges::any_of(*sizes, &Dim::is_negative))
    throw ModelError("{} {} has a negative element", name, SymbolicShape(*sizes));
  return sizes;
}

class Expand final : public Op {
 public:
  Facts infer(InputFacts in) const override {
    const std::optional<Dims> dims = nonnegative_sizes(in[1], "the shape");
    if (!dims) return {{in[0].type}};
    return with_moved_elements(*this, in, {{in[0].type, broadcast(in[0].shape, *dims)}});
  }

  void run(Inputs in, Outputs out) const override {
    if (in[0].data() != out[0].data()) expand(in[0], out[0]);
  }
};

class Tile final : public Op {
 public:
  Facts infer(InputFacts in) const override {
    const Fact& x = in[0];
    std::optional<Dims> dims = nonnegative_sizes(in[1], "the list of repeats");
    if (!dims)
      return {{x.type, x.shape.has_rank() ? SymbolicShape::of_rank(x.shape.rank()) : x.shape}};
    if (x.shape.has_rank() && x.shape.rank() != std::ssize(*dims))
      throw ModelError("there are {} repeats for the shape {}", dims->size(), x.shape);
    for (int64_t axis = 0; axis < std::ssize(*dims); ++axis)
      (*dims)[axis] = (*dims)[axis] * (x.shape.has_rank() ? x.shape[axis] : Dim::unknown());
    return with_moved_elements(*this, in, {{x.type, *dims}});
  }

  void run(Inputs in, Outputs out) const override {
    const Tensor& x = in[0];
    const Shape from = x.shape().strides();
    const Shape to = out[0].shape().strides();
    Walk walk;
    for (int64_t axis = 0; axis < x.rank(); ++axis) {
      walk.add({out[0].dim(axis) / x.dim(axis), {0, x.dim(axis) * to[axis]}});
      walk.add({x.dim(axis), {from[axis], to[axis]}});
    }
    copy_strided(walk, x, 0, out[0], 0);
  }
};

}  // namespace

void add_repeat_ops(OpTable& table) {
  table.add<Expand>("Expand",
                    {.since = 8, .inputs = {2, 2}, .traits = kInPlace, .shape_inputs = {1}});
  table.add<Tile>("Tile", {.since = 6, .inputs = {2, 2}, .shape_inputs = {1}});
}

}  // namespace troupe::core
