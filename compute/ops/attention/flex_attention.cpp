// Without the graphs that modify its scores, FlexAttention is Attention.

#include "compute/kernel.hpp"
#include "compute/ops/checks.hpp"

namespace troupe::core {
namespace {

class FlexAttention final : public Op {
 public:
  explicit FlexAttention(const Operation& operation)
      : attention_(Operation{"Attention", operation.attributes}) {
    for (const std::string_view graph : {"score_mod", "prob_mod"})
      if (operation.has(graph)) throw ModelError("FlexAttention's {} is not supported", graph);
  }

  Facts infer(InputFacts in) const override {
    require_float_inputs(in, {1, 2});
    for (size_t i = 0; i < in.size(); ++i) require_rank(in[i], "an input", 4);
    return attention_.infer(in);
  }

  void run(Inputs in, Outputs out) const override { attention_.op().run(in, out); }

  double cost(InputFacts in, std::span<const Fact> out) const override {
    return attention_.op().cost(in, out);
  }

 private:
  Kernel attention_;
};

}  // namespace

void add_flex_attention_ops(OpTable& table) {
  table.add<FlexAttention>(
      "ai.onnx.preview.FlexAttention",
      {.inputs = {3, 3}, .traits = kWidens, .note = "`score_mod` and `prob_mod` are refused."});
}

}  // namespace troupe::core
