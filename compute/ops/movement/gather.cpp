// Operators that read at indices.

#include "base/numbers.hpp"
#include "compute/kernels/indexing.hpp"
#include "compute/op_table.hpp"
#include "compute/ops/checks.hpp"
#include "compute/ops/movement/index_shapes.hpp"
#include "compute/ops/symbolic_elements.hpp"

namespace troupe::core {
namespace {

// The cost is that of what is read, however large the table.
class Lookup : public Op {
 public:
  double cost(InputFacts, std::span<const Fact> out) const final {
    return estimated_elements(out[0]);
  }
};

class Gather final : public Lookup {
 public:
  explicit Gather(const Operation& operation) : axis_(operation.integer("axis", 0)) {}

  Facts infer(InputFacts in) const override {
    const Fact& data = in[0];
    const Fact& indices = in[1];
    require_indices(indices, "indices");
    if (!data.shape.has_rank() || !indices.shape.has_rank()) return {{data.type}};
    Dims dims = data.shape.dims();
    const auto place = dims.erase(dims.begin() + normalize_axis(axis_, data.shape.rank()));
    dims.insert(place, indices.shape.dims().begin(), indices.shape.dims().end());
    return with_moved_elements(*this, in, {{data.type, dims}});
  }

  void run(Inputs in, Outputs out) const override {
    const Tensor& data = in[0];
    const int64_t axis = normalize_axis(axis_, data.rank());
    take_blocks(data, axis_positions(in[1], data.dim(axis)), data.shape().product(0, axis), out[0]);
  }

 private:
  int64_t axis_;
};

class GatherElements final : public Lookup {
 public:
  explicit GatherElements(const Operation& operation) : axis_(operation.integer("axis", 0)) {}

  Facts infer(InputFacts in) const override {
    return with_moved_elements(*this, in,
                               {{in[0].type, picked_elements_shape(in[0], in[1], axis_)}});
  }

  void run(Inputs in, Outputs out) const override {
    const int64_t axis = normalize_axis(axis_, in[0].rank());
    take_blocks(in[0], element_positions(in[1], in[0].shape(), axis), 1, out[0]);
  }

 private:
  int64_t axis_;
};

class GatherND final : public Lookup {
 public:
  explicit GatherND(const Operation& operation) : batch_axes_(operation.integer("batch_dims", 0)) {
    if (batch_axes_ < 0) throw ModelError("batch_dims cannot be {}", batch_axes_);
  }

  Facts infer(InputFacts in) const override {
    return with_moved_elements(*this, in,
                               {{in[0].type, picked_blocks_shape(in[0], in[1], batch_axes_)}});
  }

  void run(Inputs in, Outputs out) const override {
    take_blocks(in[0], tuple_positions(in[1], in[0].shape(), batch_axes_), 1, out[0]);
  }

 private:
  int64_t batch_axes_;
};

class ReverseSequence final : public Op {
 public:
  explicit ReverseSequence(const Operation& operation)
      : batch_axis_(operation.integer("batch_axis", 1)) {
    const int64_t time_axis = operation.integer("time_axis", 0);
    if ((batch_axis_ != 0 && batch_axis_ != 1) || time_axis != 1 - batch_axis_)
      throw ModelError("batch_axis {} and time_axis {} must be 0 and 1", batch_axis_, time_axis);
  }

  Facts infer(InputFacts in) const override {
    const Fact& x = in[0];
    require_indices(in[1], "sequence_lens");
    if (x.shape.has_rank() &&
        (x.shape.rank() < 2 || differ(x.shape[batch_axis_], in[1].shape.element_count())))
      throw ModelError("sequence_lens {} do not fit the input {}", in[1].shape, x.shape);
    return {{x.type, x.shape}};
  }

  void run(Inputs in, Outputs out) const override {
    const Tensor& x = in[0];
    const int64_t steps = x.dim(1 - batch_axis_);
    Tensor positions(kInt64, {x.dim(0), x.dim(1)});
    const Shape strides = positions.shape().strides();
    for (int64_t batch = 0; batch < x.dim(batch_axis_); ++batch) {
      const int64_t length = integer_at(in[1], batch);
      if (length < 0 || length > steps)
        throw InputError("a sequence of {} steps cannot have the length {}", steps, length);
      const auto place = [&](int64_t step) {
        return batch * strides[batch_axis_] + step * strides[1 - batch_axis_];
      };
      for (int64_t step = 0; step < steps; ++step)
        positions.mutable_data<int64_t>()[place(step)] =
            place(step < length ? length - 1 - step : step);
    }
    take_blocks(x, positions, 1, out[0]);
  }

 private:
  int64_t batch_axis_;
};

}  // namespace

void add_gather_ops(OpTable& table) {
  const auto spec = [](int since) {
    return OpSpec{.since = since, .inputs = {2, 2}, .traits = kReadsUnaligned};
  };
  table.add<Gather>("Gather", spec(1));
  table.add<GatherElements>("GatherElements", spec(11));
  table.add<GatherND>("GatherND", spec(11));
  table.add<ReverseSequence>("ReverseSequence", spec(10));
}

}  // namespace troupe::core
