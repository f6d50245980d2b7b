// An optional is its content, or else none. So these operators hand values on, like Identity.

#include "compute/op_table.hpp"

namespace troupe::core {
namespace {

class Identity : public Op {
 public:
  Facts infer(InputFacts in) const override { return {in[0]}; }
  void run(Inputs in, Outputs out) const override {
    out.value(0) = in.has(0) ? in.take(0) : Value();
  }
  double cost(InputFacts, std::span<const Fact>) const final { return 0; }
};

class OptionalGetElement final : public Identity {
 public:
  Facts infer(InputFacts in) const override {
    if (in[0].is_none()) throw InputError("the optional is empty");
    Fact content = in[0];
    content.may_be_none = false;
    return {content};
  }
};

class OptionalHasElement final : public Op {
 public:
  Facts infer(InputFacts in) const override {
    if (in[0].may_be_none) return {{kBool, SymbolicShape::scalar()}};
    return {Fact::constant(Tensor::scalar(in.has(0)))};
  }

  void run(Inputs in, Outputs out) const override { *out[0].mutable_data<bool>() = in.has(0); }
  double cost(InputFacts, std::span<const Fact>) const override { return 0; }
};

}  // namespace

void add_optional_ops(OpTable& table) {
  constexpr int kSince = 15;
  constexpr uint32_t kTraits = kMakesOutputs | kTakesAnyKind | kReadsUnaligned;
  table.add<Identity>("Identity", {.traits = kTraits});
  table.add<Identity>("Optional", {kSince, {0, 1}, kTraits});
  table.add<OptionalGetElement>("OptionalGetElement", {kSince, {1, 1}, kTraits});
  table.add<OptionalHasElement>("OptionalHasElement",
                                {kSince, {0, 1}, kTakesAnyKind | kReadsUnaligned});
}

}  // namespace troupe::core
