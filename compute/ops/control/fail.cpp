// troupe.Fail stands where analysis found that a branch is certain to fail if it is ever taken.

#include "compute/op_table.hpp"

namespace troupe::core {
namespace {

class Fail final : public Op {
 public:
  explicit Fail(const Operation& operation)
      : reason_(operation.text("reason")), output_count_(operation.output_count) {}

  Facts infer(InputFacts) const override { return Facts(output_count_, Fact::never()); }
  void run(Inputs, Outputs) const override { throw ModelError("{}", reason_); }

 private:
  std::string reason_;
  size_t output_count_;
};

}  // namespace

void add_fail_ops(OpTable& table) {
  table.add<Fail>("troupe.Fail", {.inputs = {0, OpSpec::kMany},
                                  .traits = kMakesOutputs | kTakesAnyKind | kNeverFolded});
}

}  // namespace troupe::core
