#include "formats/checkpoint/decoder/feed_forward.hpp"

#include <cmath>

#include "formats/checkpoint/decoder/experts.hpp"

namespace troupe::core {
namespace {

Operand gated_products(const StepWriter& writer, const Operand& x, const Projection& gate,
                       const Projection& up) {
  const Operand activated = writer.activate(writer.project(x, gate));
  return writer.multiply(activated, writer.project(x, up));
}

Operand dense_part(const StepWriter& writer, const Operand& x, int64_t size) {
  const DecoderTensors& tensors = writer.tensors();
  const int64_t width = writer.decoder().width;
  const Names gate = {"mlp.gate_proj", "ffn_gate"};
  const Names fused = {"mlp.gate_up_proj", "ffn_up"};
  Operand hidden;
  if (tensors.has(gate) || !tensors.has(fused)) {
    hidden = gated_products(writer, x, tensors.projection(gate, size, width),
                            tensors.projection({"mlp.up_proj", "ffn_up"}, size, width));
  } else {
    const Projection both = tensors.projection(fused, 2 * size, width);
    hidden = gated_products(writer, x, both.rows(0, size), both.rows(size, size));
  }
  return writer.project(hidden, {"mlp.down_proj", "ffn_down"}, width, size);
}

Operand shared_expert(const StepWriter& writer, const ExpertsDescription& experts,
                      const Operand& x) {
  const int64_t width = writer.decoder().width;
  const int64_t size = experts.shared_size;
  const auto projection = [&](const std::string& part, int64_t outputs, int64_t inputs) {
    return writer.tensors().projection(
        {"mlp.shared_experts." + part + "_proj", "mlp.shared_expert." + part + "_proj",
         "ffn_" + part + "_shexp"},
        outputs, inputs);
  };
  const Operand hidden =
      gated_products(writer, x, projection("gate", size, width), projection("up", size, width));
  Operand result = writer.project(hidden, projection("down", width, size));
  if (!experts.gates_shared) return result;
  const Operand gate =
      writer.project(x, {"mlp.shared_expert_gate", "ffn_gate_inp_shexp"}, 1, width);
  return writer.multiply(result, writer.apply({"Sigmoid"}, {gate}));
}

// As in Gemma 4, where the router, the experts and both results have norms of their own.
Operand with_experts_beside(const StepWriter& writer, const ExpertsDescription& experts,
                            const Operand& x, const Operand& dense) {
  const DecoderTensors& tensors = writer.tensors();
  const int64_t width = writer.decoder().width;
  const Operand for_router = writer.normalize(
      x, tensors.read({"router", "ffn_gate_inp"}, {width}, ".scale"), writer.decoder().epsilon);
  Routing routing = route(writer, experts, writer.scale(for_router, 1 / std::sqrt(width)));
  const Tensor scales =
      tensors.read({"router.per_expert_scale", "ffn_down_exps.scale"}, {experts.count}, "");
  routing.weights = writer.multiply(
      routing.weights, writer.apply({"Gather"}, {writer.constant(scales), routing.choices}));

  const Operand routed =
      routed_experts(writer, experts, routing,
                     writer.normalize(x, {"pre_feedforward_layernorm_2", "pre_ffw_norm_2"}, width));
  return writer.add(
      writer.normalize(dense, {"post_feedforward_layernorm_1", "post_ffw_norm_1"}, width),
      writer.normalize(routed, {"post_feedforward_layernorm_2", "post_ffw_norm_2"}, width));
}

}  // namespace

Operand feed_forward(const StepWriter& writer, const LayerDescription& layer, const Operand& x) {
  const Names norm = writer.decoder().normalizes_results
                         ? Names{"pre_feedforward_layernorm", "ffn_norm"}
                         : Names{"post_attention_layernorm", "post_attention_norm", "ffn_norm"};
  const Operand normalized = writer.normalize(x, norm, writer.decoder().width);
  if (!layer.experts) return dense_part(writer, normalized, layer.dense_size);

  const ExpertsDescription& experts = *layer.experts;
  if (layer.dense_size != 0)
    return with_experts_beside(writer, experts, x,
                               dense_part(writer, normalized, layer.dense_size));
  Operand routed = routed_experts(writer, experts, route(writer, experts, normalized), normalized);
  if (experts.shared_size == 0) return routed;
  return writer.add(routed, shared_expert(writer, experts, normalized));
}

}  // namespace troupe::core
