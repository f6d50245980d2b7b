// ONNX Runtime's normalisations and activations: each is a standard operator on a sum.

#include "compute/ops/microsoft/fused_layers.hpp"

#include "compute/op_table.hpp"
#include "compute/ops/checks.hpp"
#include "compute/ops/composition.hpp"
#include "compute/pointers_to.hpp"

namespace troupe::core {
namespace {

// RMSNormalization's kernel fills the outputs that LayerNormalization has, if it is given them.
void normalize_with(const Kernel& kernel, std::vector<Value> inputs, std::vector<Value> outputs) {
  const std::vector<Value*> in = pointers_to(inputs);
  const std::vector<Value*> out = pointers_to(outputs);
  kernel.op().run(Inputs(in), Outputs(out));
}

class SimplifiedLayerNormalization final : public Op {
 public:
  explicit SimplifiedLayerNormalization(const Operation& operation)
      : normalize_({"RMSNormalization", operation.attributes}),
        statistics_(
            {.type = "LayerNormalization", .attributes = operation.attributes, .output_count = 2}) {
  }

  Facts infer(InputFacts in) const override {
    const Facts alike = {{in[0].type, in[0].shape}, {in[0].type, in[1].shape}};
    return {normalize_.infer(in)[0], statistics_.infer(alike)[1]};
  }

  void run(Inputs in, Outputs out) const override {
    std::vector<Value> outputs = {out[0]};
    if (out.size() > 1)
      outputs.insert(outputs.end(), {Tensor(out[1].type(), out[1].shape()), out[1]});
    normalize_with(normalize_, {in[0], in[1]}, outputs);
  }

 private:
  Kernel normalize_;
  Kernel statistics_;
};

// The outputs are the normalised sum of input, skip and bias, two statistics, and that sum.
class SkipLayerNormalization final : public Op {
 public:
  SkipLayerNormalization(const Operation& operation, bool simplified)
      : bias_(simplified ? 3 : 4),
        normalize_({simplified ? "RMSNormalization" : "LayerNormalization",
                    {{"epsilon", operation.real("epsilon", kDefaultSkipEpsilon)}}}) {}

  Facts infer(InputFacts in) const override {
    require_float_inputs(in, {1, 2, 3, 4});
    const Fact sum = {in[0].type, in[0].shape};
    if (!sum.shape.has_rank()) return {sum, {kFloat32}, {kFloat32}, sum};
    if (!may_broadcast_to(in[1].shape, sum.shape))
      throw ModelError("skip {} does not broadcast to the input {}", in[1].shape, sum.shape);
    require_shape(in[2], "gamma", {sum.shape[-1]});
    require_shape(in[3], bias_ == 3 ? "bias" : "beta", {sum.shape[-1]});
    require_shape(in[4], "bias", {sum.shape[-1]});
    Dims rows = sum.shape.dims();
    rows.back() = 1;
    return {sum, {kFloat32, rows}, {kFloat32, rows}, sum};
  }

  void run(Inputs in, Outputs out) const override {
    Tensor sum = out.size() > kSum ? out[kSum] : Tensor(in[0].type(), in[0].shape());
    compute_into(add_, {in.has(bias_) ? result_of(add_, {in[0], in[bias_]}) : in[0], in[1]}, sum);
    std::vector<Value> outputs;
    for (size_t i = 0; i < std::min(out.size(), kSum); ++i) outputs.push_back(out.value(i));
    normalize_with(normalize_, {sum, in[2], bias_ == 3 ? Tensor() : in[3]}, outputs);
  }

 private:
  static constexpr size_t kSum = 3;

  size_t bias_;  // which input it is
  Kernel add_{{"Add"}};
  Kernel normalize_;
};

class BiasedActivation final : public Op {
 public:
  explicit BiasedActivation(const Operation& operation)
      : activate_(*standard_activation(operation)) {}

  Facts infer(InputFacts in) const override {
    require_float_inputs(in, {1});
    if (in.has(1) && in[0].shape.has_rank()) require_shape(in[1], "bias", {in[0].shape[-1]});
    return {{in[0].type, in[0].shape}};
  }

  void run(Inputs in, Outputs out) const override {
    compute_into(activate_, {in.has(1) ? result_of(add_, {in[0], in[1]}) : in[0]}, out[0]);
  }

 private:
  Kernel add_{{"Add"}};
  Kernel activate_;
};

}  // namespace

std::optional<Operation> standard_activation(const Operation& extra) {
  constexpr float kQuickGeluAlpha = 1.702F;
  if (extra.type == "Gelu" || extra.type == "BiasGelu") return Operation{"Gelu"};
  if (extra.type == "FastGelu") return Operation{"Gelu", {{"approximate", std::string("tanh")}}};
  if (extra.type != "QuickGelu") return std::nullopt;
  return Operation{"Swish", {{"alpha", extra.real("alpha", kQuickGeluAlpha)}}};
}

void add_fused_layers_ops(OpTable& table) {
  table.add<SimplifiedLayerNormalization>("SimplifiedLayerNormalization",
                                          {.inputs = {2, 2}, .traits = kWidens});
  table.add<SkipLayerNormalization>("com.microsoft.SkipLayerNormalization",
                                    {.inputs = {3, 5}, .traits = kWidens}, false);
  table.add<SkipLayerNormalization>("com.microsoft.SkipSimplifiedLayerNormalization",
                                    {.inputs = {3, 4}, .traits = kWidens}, true);
  table.add<BiasedActivation>("com.microsoft.Gelu", {.traits = kWidens});
  table.add<BiasedActivation>("com.microsoft.QuickGelu", {.traits = kWidens});
  table.add<BiasedActivation>("com.microsoft.BiasGelu", {.inputs = {2, 2}, .traits = kWidens});
  table.add<BiasedActivation>("com.microsoft.FastGelu", {.inputs = {1, 2}, .traits = kWidens});
}

}  // namespace troupe::core
