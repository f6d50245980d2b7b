// troupe.Doubt hands on a condition, but never lets analysis know that it is false. So the body of
// a loop that makes no trip is analysed too, and tells what its scan outputs would have held.

#include "compute/op_table.hpp"

namespace troupe::core {
namespace {

class Doubt final : public Op {
 public:
  Facts infer(InputFacts in) const override {
    const Tensor& known = in[0].value;
    const bool holds = known && known.type() == kBool && known.size() == 1 && *known.data<bool>();
    return {holds ? in[0] : in[0].without_elements()};
  }

  void run(Inputs in, Outputs out) const override { out.value(0) = in.take(0); }
};

}  // namespace

void add_doubt_ops(OpTable& table) {
  table.add<Doubt>("troupe.Doubt", {.traits = kMakesOutputs | kNeverFolded});
}

}  // namespace troupe::core
