// Operators whose results are known without reading any element.

#include <algorithm>

#include "compute/op_table.hpp"

namespace troupe::core {
namespace {

class ShapeOf final : public Op {
 public:
  explicit ShapeOf(const Operation& operation)
      : start_(operation.integer("start", 0)), end_(operation.integer("end", Shape::kMaxRank)) {}

  Facts infer(InputFacts in) const override {
    if (!in[0].shape.has_rank()) return {{kInt64, SymbolicShape::of_rank(1)}};
    const Dims& dims = in[0].shape.dims();
    const auto [first, last] = range(std::ssize(dims));
    return {Fact::of_elements(kInt64, {last - first}, {dims.begin() + first, dims.begin() + last})};
  }

  void run(Inputs in, Outputs out) const override {
    std::copy_n(in[0].shape().begin() + range(in[0].rank()).first, out[0].size(),
                out[0].mutable_data<int64_t>());
  }

  double cost(InputFacts, std::span<const Fact>) const override { return 0; }

 private:
  std::pair<int64_t, int64_t> range(int64_t rank) const {
    const auto clamped = [&](int64_t axis) {
      return std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank);
    };
    return {clamped(start_), std::max(clamped(start_), clamped(end_))};
  }

  int64_t start_;
  int64_t end_;
};

class SizeOf final : public Op {
 public:
  Facts infer(InputFacts in) const override {
    return {Fact::of_elements(kInt64, {}, {in[0].shape.element_count()})};
  }

  void run(Inputs in, Outputs out) const override {
    *out[0].mutable_data<int64_t>() = in[0].size();
  }

  double cost(InputFacts, std::span<const Fact>) const override { return 0; }
};

class Constant final : public Op {
 public:
  explicit Constant(const Operation& operation) : value_(constant_value(operation)) {}

  Facts infer(InputFacts) const override { return {Fact::constant(value_)}; }
  void run(Inputs, Outputs out) const override { out[0] = value_; }
  double cost(InputFacts, std::span<const Fact>) const override { return 0; }

 private:
  Tensor value_;
};

}  // namespace

void add_size_ops(OpTable& table) {
  table.add<ShapeOf>("Shape", {.traits = kReadsOnlyShapes | kReadsUnaligned});
  table.add<SizeOf>("Size", {.traits = kReadsOnlyShapes | kReadsUnaligned});
  table.add<Constant>("Constant", {.inputs = {0, 0}, .traits = kMakesOutputs});
}

}  // namespace troupe::core
