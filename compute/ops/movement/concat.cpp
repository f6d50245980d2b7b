// Joining tensors along an axis, and parting them again.

#include "compute/ops/movement/concat.hpp"

#include "compute/kernels/strided.hpp"
#include "compute/op_table.hpp"
#include "compute/ops/arguments.hpp"
#include "compute/ops/checks.hpp"
#include "compute/ops/symbolic_elements.hpp"

namespace troupe::core {
namespace {

class Concat final : public Op {
 public:
  explicit Concat(const Operation& operation) : axis_(operation.integer("axis")) {}

  Facts infer(InputFacts in) const override {
    SymbolicShape shape = in[0].shape;
    if (shape.has_rank()) normalize_axis(axis_, shape.rank());
    for (size_t i = 1; i < in.size(); ++i) {
      require_one_type(in[0], in[i]);
      shape = concatenated_shape(shape, in[i].shape, axis_);
    }
    return with_moved_elements(*this, in, {{in[0].type, shape}}, in.size());
  }

  void run(Inputs in, Outputs out) const override {
    const int64_t axis = normalize_axis(axis_, out[0].rank());
    int64_t filled = 0;
    for (size_t i = 0; i < in.size(); ++i) {
      const bool is_there = i == 0 && in[0].data() == out[0].data();
      if (!is_there) copy_along(axis, in[i].dim(axis), in[i], 0, out[0], filled);
      filled += in[i].dim(axis);
    }
  }

 private:
  int64_t axis_;
};

class Split final : public Op {
 public:
  explicit Split(const Operation& operation)
      : axis_(operation.integer("axis", 0)),
        count_(operation.output_count),
        may_be_uneven_(operation.has("num_outputs")),
        sizes_(operation, "split", 1) {
    if (count_ < 1 || operation.integer("num_outputs", count_) != count_)
      throw ModelError("it has {} outputs, and num_outputs is {}", count_,
                       operation.integer("num_outputs", 0));
  }

  Facts infer(InputFacts in) const override {
    const Fact& x = in[0];
    const Dims parts = part_sizes(in, x.shape.has_rank() ? x.shape[axis_] : Dim::unknown());
    Facts out(count_, {x.type});
    if (!x.shape.has_rank()) return out;
    Dims dims = x.shape.dims();
    for (int64_t i = 0; i < count_; ++i) {
      dims[normalize_axis(axis_, x.shape.rank())] = parts[i];
      out[i].shape = dims;
    }
    return with_moved_elements(*this, in, std::move(out));
  }

  void run(Inputs in, Outputs out) const override {
    const int64_t axis = normalize_axis(axis_, in[0].rank());
    int64_t taken = 0;
    for (size_t i = 0; i < out.size(); ++i) {
      copy_along(axis, out[i].dim(axis), in[0], taken, out[i], 0);
      taken += out[i].dim(axis);
    }
  }

 private:
  Dims part_sizes(InputFacts in, const Dim& whole) const {
    const std::optional<Dims> listed = sizes_.sizes(in);
    Dims parts = listed.value_or(Dims(count_));
    if (parts.empty()) {
      parts.assign(count_, may_be_uneven_ ? ceil_div(whole, count_) : floor_div(whole, count_));
      if (may_be_uneven_) parts.back() = whole - parts.front() * (count_ - 1);
    }
    if (std::ssize(parts) != count_)
      throw ModelError("there are {} sizes for {} outputs", parts.size(), count_);
    require_partition(parts, whole);
    return parts;
  }

  int64_t axis_;
  int64_t count_;
  bool may_be_uneven_;
  ListArgument sizes_;
};

}  // namespace

SymbolicShape concatenated_shape(const SymbolicShape& a, const SymbolicShape& b, int64_t axis) {
  if (!a.has_rank() && !b.has_rank()) return {};
  const SymbolicShape vague = SymbolicShape::of_rank((a.has_rank() ? a : b).rank());
  Dims dims = (a.has_rank() ? a : vague).dims();
  const Dims& others = (b.has_rank() ? b : vague).dims();
  const size_t joined = normalize_axis(axis, vague.rank());
  for (size_t i = 0; i < dims.size(); ++i) {
    if (dims.size() != others.size() || (i != joined && differ(dims[i], others[i])))
      throw ModelError("shapes {} and {} cannot be joined along axis {}", a, b, axis);
    dims[i] = i == joined ? dims[i] + others[i] : better(dims[i], others[i]);
  }
  return dims;
}

void require_partition(const Dims& parts, const Dim& whole) {
  Dim sum = 0;
  for (const Dim& part : parts) {
    if (part.is_negative() || at_most(whole + 1, part))
      throw ModelError("a part of {} cannot have the size {}", whole, part);
    sum = sum + part;
  }
  const bool overflows = sum.is_unknown() && all_constants(parts);
  if (overflows || differ(sum, whole))
    throw ModelError("the sizes of the parts add up to {}, not {}", sum, whole);
}

void add_concat_ops(OpTable& table) {
  table.add<Concat>("Concat", {.since = 4, .inputs = {1, OpSpec::kMany}, .traits = kAppends});
  table.add<Split>("Split", {.since = 2, .inputs = {1, 2}, .shape_inputs = {1}});
}

}  // namespace troupe::core
