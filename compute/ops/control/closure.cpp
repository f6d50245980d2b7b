// Function values that outlive the function that makes them. The rest are never built.

#include "base/numbers.hpp"
#include "compute/op_table.hpp"
#include "graph/join.hpp"
#include "graph/selector.hpp"

namespace troupe::core {
namespace {

void expect_function(const Fact& fact) {
  if (fact.kind != FactKind::kClosure) throw ModelError("expected a function, got {}", fact);
}

class Partial final : public Op {
 public:
  explicit Partial(const Operation& operation) : function_(operation.integer("function", -1)) {}

  Facts infer(InputFacts in) const override {
    std::vector<ClosureFact> closures = {{function_, {}}};
    if (extends()) {
      expect_function(in[0]);
      if (!in[0].closures) return {in[0]};
      closures = *in[0].closures;
    }
    for (ClosureFact& closure : closures)
      for (size_t i = extends() ? 1 : 0; i < in.size(); ++i) closure.captures.push_back(in[i]);
    return {closure_fact(std::move(closures))};
  }

  void run(Inputs in, Outputs out) const override {
    Closure closure = extends() ? in.value(0).closure() : Closure{function_, {}};
    for (size_t i = extends() ? 1 : 0; i < in.size(); ++i) closure.captures.push_back(in.take(i));
    out.value(0) = std::move(closure);
  }

 private:
  bool extends() const { return function_ < 0; }

  int32_t function_;
};

class SwitchFunction final : public Op {
 public:
  explicit SwitchFunction(CallKind kind) : kind_(kind) {}

  Facts infer(InputFacts in) const override {
    for (size_t i = 1; i < in.size(); ++i) expect_function(in[i]);
    if (const auto arm = known_arm(kind_, in[0], in.size() - 1)) return {in[1 + *arm]};
    Fact result = Fact::never();
    for (size_t i = 1; i < in.size(); ++i) result = join(result, in[i]);
    return {result};
  }

  void run(Inputs in, Outputs out) const override {
    out.value(0) = in.take(1 + select_arm(kind_, in.value(0), in.size() - 1));
  }

 private:
  CallKind kind_;
};

}  // namespace

void add_closure_ops(OpTable& table) {
  constexpr uint32_t kTraits = kMakesOutputs | kTakesAnyKind;
  table.add<Partial>("troupe.Partial", {.inputs = {0, OpSpec::kMany}, .traits = kTraits});
  table.add<SwitchFunction>("troupe.Switch", {.inputs = {3, 3}, .traits = kTraits},
                            CallKind::kCondition);
  table.add<SwitchFunction>("troupe.SwitchLayer", {.inputs = {2, OpSpec::kMany}, .traits = kTraits},
                            CallKind::kIndex);
}

}  // namespace troupe::core
