// Operators that write at indices.

#include "base/numbers.hpp"
#include "compute/kernels/convert.hpp"
#include "compute/kernels/indexing.hpp"
#include "compute/op_table.hpp"
#include "compute/ops/checks.hpp"
#include "compute/ops/movement/index_shapes.hpp"

namespace troupe::core {
namespace {

// The output is the data, with updates written into it.
void write_updates(const Tensor& data, const Tensor& updates, const Tensor& positions,
                   Combine combine, Tensor& out) {
  convert(data, out);
  // The output may lie on the data, which may be the updates too.
  put_blocks(updates.data() == out.data() ? updates.clone() : updates, positions, combine, out);
}

class Scatter : public Op {
 public:
  explicit Scatter(const Operation& operation)
      : combine_(static_cast<Combine>(
            operation.choice("reduction", {"none", "add", "mul", "max", "min"}))) {}

  Facts infer(InputFacts in) const final {
    require_one_type(in[0], in[2]);
    const SymbolicShape wanted = updates_shape(in[0], in[1]);
    const SymbolicShape& given = in[2].shape;
    if (wanted.has_rank() && given.has_rank() &&
        !std::ranges::equal(wanted.dims(), given.dims(), std::not_fn(differ)))
      throw ModelError("updates must have the shape {}, not {}", wanted, given);
    return {{in[0].type, in[0].shape}};
  }

  void run(Inputs in, Outputs out) const final {
    write_updates(in[0], in[2], positions(in[0].shape(), in[1]), combine_, out[0]);
  }

 private:
  virtual SymbolicShape updates_shape(const Fact& data, const Fact& indices) const = 0;
  virtual Tensor positions(const Shape& data, const Tensor& indices) const = 0;

  Combine combine_;
};

class ScatterElements final : public Scatter {
 public:
  explicit ScatterElements(const Operation& operation)
      : Scatter(operation), axis_(operation.integer("axis", 0)) {}

 private:
  SymbolicShape updates_shape(const Fact& data, const Fact& indices) const override {
    return picked_elements_shape(data, indices, axis_);
  }

  Tensor positions(const Shape& data, const Tensor& indices) const override {
    return element_positions(indices, data, normalize_axis(axis_, data.rank()));
  }

  int64_t axis_;
};

class ScatterND final : public Scatter {
 public:
  using Scatter::Scatter;

 private:
  SymbolicShape updates_shape(const Fact& data, const Fact& indices) const override {
    return picked_blocks_shape(data, indices, 0);
  }

  Tensor positions(const Shape& data, const Tensor& indices) const override {
    return tuple_positions(indices, data, 0);
  }
};

class TensorScatter final : public Op {
 public:
  explicit TensorScatter(const Operation& operation)
      : axis_(operation.integer("axis", -2)),
        is_circular_(operation.choice("mode", {"linear", "circular"}) == 1) {}

  Facts infer(InputFacts in) const override {
    const SymbolicShape& cache = in[0].shape;
    const SymbolicShape& update = in[1].shape;
    require_one_type(in[0], in[1]);
    if (in.has(2)) require_indices(in[2], "write_indices");
    if (!cache.has_rank()) return {{in[0].type}};
    const int64_t axis = normalize_axis(axis_, cache.rank());
    if (axis == 0) throw ModelError("the sequence axis cannot be the batch axis");
    require_rank(in[1], "the update", cache.rank());
    for (int64_t k = 0; update.has_rank() && k < cache.rank(); ++k)
      if (k == axis ? at_most(cache[k] + 1, update[k]) : differ(cache[k], update[k]))
        throw ModelError("the update {} does not fit the cache {}", update, cache);
    if (in.has(2) && differ(in[2].shape.element_count(), cache[0]))
      throw ModelError("write_indices {} do not fit the cache {}", in[2].shape, cache);
    return {{in[0].type, cache}};
  }

  void run(Inputs in, Outputs out) const override {
    const Tensor& cache = in[0];
    const int64_t axis = normalize_axis(axis_, cache.rank());
    const int64_t room = cache.dim(axis);
    const int64_t steps = in[1].dim(axis);
    const int64_t heads = cache.shape().product(1, axis);
    Tensor positions(kInt64, {cache.dim(0), heads, steps});
    int64_t* next = positions.mutable_data<int64_t>();
    for (int64_t batch = 0; batch < cache.dim(0); ++batch) {
      const int64_t start = in.has(2) ? integer_at(in[2], batch) : 0;
      if (start < 0 || (!is_circular_ && start > room - steps))
        throw InputError("{} steps from index {} do not fit a cache of {}", steps, start, room);
      for (int64_t row = batch * heads; row < (batch + 1) * heads; ++row)
        for (int64_t step = 0; step < steps; ++step)
          *next++ = row * room + (start % room + step) % room;
    }
    write_updates(cache, in[1], positions, Combine::kReplace, out[0]);
  }

 private:
  int64_t axis_;
  bool is_circular_;
};

}  // namespace

void add_scatter_ops(OpTable& table) {
  const auto spec = [](int since) {
    return OpSpec{.since = since,
                  .inputs = {3, 3},
                  .traits = kInPlace,
                  .note = "Of several updates to one place, the last wins."};
  };
  table.add<ScatterElements>("Scatter", spec(9));
  table.add<ScatterElements>("ScatterElements", spec(11));
  table.add<ScatterND>("ScatterND", spec(11));
  table.add<TensorScatter>("TensorScatter", {.since = 24, .inputs = {2, 3}, .traits = kInPlace});
}

}  // namespace troupe::core
