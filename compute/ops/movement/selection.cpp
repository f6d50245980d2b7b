// Operators whose output grows with the number of true elements.

#include <algorithm>

#include "base/type_dispatch.hpp"
#include "compute/kernels/convert.hpp"
#include "compute/kernels/indexing.hpp"
#include "compute/op_table.hpp"
#include "compute/ops/checks.hpp"

namespace troupe::core {
namespace {

Tensor truth_values(const Tensor& x) {
  if (x.type() != kString) return converted(x, kBool);
  Tensor truths(kBool, x.shape());
  std::ranges::transform(x.elements<std::string>(), truths.mutable_data<bool>(),
                         [](const std::string& text) { return !text.empty(); });
  return truths;
}

// Without a branch, which would be mispredicted: a position is kept by moving past it.
Tensor true_positions(const Tensor& truths) {
  const std::span<const uint8_t> flags = truths.elements<uint8_t>();
  const int64_t count = truths.size() - std::ranges::count(flags, 0);
  Tensor positions(kInt64, {count});
  int64_t* found = positions.mutable_data<int64_t>();
  for (int64_t i = 0, kept = 0; kept < count; ++i) {
    found[kept] = i;
    kept += flags[i] != 0 ? 1 : 0;
  }
  return positions;
}

class NonZero final : public Op {
 public:
  Facts infer(InputFacts in) const override {
    const Fact& x = in[0];
    if (x.type == kComplex64 || x.type == kComplex128) refuse_type(x.type);
    return {{kInt64, Dims{x.shape.has_rank() ? Dim(x.shape.rank()) : Dim(), Dim()}}};
  }

  void run(Inputs in, Outputs out) const override {
    const Tensor& x = in[0];
    Tensor positions = true_positions(truth_values(x));
    const int64_t count = positions.size();
    Tensor coordinates(kInt64, {x.rank(), count});
    const Shape strides = x.shape().strides();
    for (int64_t axis = 0; axis < x.rank(); ++axis) {
      int64_t* row = coordinates.mutable_data<int64_t>() + axis * count;
      // Neighbours mostly share a coordinate, which saves dividing.
      int64_t coordinate = 0;
      const int64_t stride = strides[axis];
      for (int64_t& rest : positions.mutable_elements<int64_t>()) {
        const uint64_t beyond = rest - coordinate * stride;
        if (stride == 1)
          coordinate = rest;
        else if (beyond >= static_cast<uint64_t>(stride))
          coordinate = rest / stride;
        rest -= coordinate * stride;
        *row++ = coordinate;
      }
    }
    out[0] = std::move(coordinates);
  }
};

class Compress final : public Op {
 public:
  explicit Compress(const Operation& operation) {
    if (operation.has("axis")) axis_ = operation.integer("axis");
  }

  Facts infer(InputFacts in) const override {
    const Fact& x = in[0];
    if (in[1].type != kBool) throw ModelError("the condition must be bool, not {}", in[1].type);
    require_rank(in[1], "the condition", 1);
    if (!axis_) return {{x.type, SymbolicShape::of_rank(1)}};
    if (!x.shape.has_rank()) return {{x.type}};
    Dims dims = x.shape.dims();
    dims[normalize_axis(*axis_, x.shape.rank())] = Dim::unknown();
    return {{x.type, dims}};
  }

  void run(Inputs in, Outputs out) const override {
    Shape shape = axis_ ? in[0].shape() : Shape{in[0].size()};
    const int64_t axis = normalize_axis(axis_.value_or(0), shape.rank());
    const Tensor positions = axis_positions(true_positions(in[1]), shape[axis]);
    shape[axis] = positions.size();
    Tensor kept(in[0].type(), shape);
    take_blocks(in[0], positions, shape.product(0, axis), kept);
    out[0] = std::move(kept);
  }

 private:
  std::optional<int64_t> axis_;
};

}  // namespace

void add_selection_ops(OpTable& table) {
  table.add<NonZero>("NonZero", {.since = 9, .traits = kMakesOutputs});
  table.add<Compress>("Compress",
                      {.since = 9, .inputs = {2, 2}, .traits = kMakesOutputs | kReadsUnaligned});
}

}  // namespace troupe::core
