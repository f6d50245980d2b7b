#include "formats/checkpoint/decoder/experts.hpp"

#include "formats/checkpoint/decoder/expert_tensors.hpp"

namespace troupe::core {
namespace {

Operand chosen_biases(const StepWriter& writer, const Operand& biases, const Routing& routing) {
  return writer.apply({"Gather"}, {biases, routing.choices});
}

Operand project_chosen(const StepWriter& writer, const ExpertProjections& projections,
                       const Routing& routing, const Operand& x) {
  Operand products = writer.project_slots(x, projections.matrices, routing.choices);
  if (!projections.biases) return products;
  return writer.add(products, chosen_biases(writer, projections.biases, routing));
}

Operand clipped_product(const StepWriter& writer, const ExpertsDescription::ClippedGate& clipping,
                        Operand gate, Operand up) {
  const Operand limit = writer.scalar(clipping.limit);
  gate = writer.apply({"Clip"}, {gate, nullptr, limit});
  up = writer.apply({"Clip"}, {up, writer.scalar(-clipping.limit), limit});
  gate = writer.apply({"Swish", {{"alpha", static_cast<float>(clipping.sharpness)}}}, {gate});
  return writer.multiply(gate, writer.add(up, writer.scalar(1)));
}

}  // namespace

Routing route(const StepWriter& writer, const ExpertsDescription& experts, const Operand& x) {
  const Operand logits = writer.project(
      x, {"mlp.gate", "mlp.router", "block_sparse_moe.gate", "router.proj", "ffn_gate_inp"},
      experts.count, writer.decoder().width);
  Operands inputs = {writer.apply({experts.has_sigmoid_scores ? "Sigmoid" : "Softmax"}, {logits})};
  if (experts.has_sigmoid_scores)
    inputs.push_back(writer.constant(writer.tensors().read(
        {"mlp.gate.e_score_correction_bias", "exp_probs_b.bias"}, {experts.count}, "")));
  const Operation choose = Operation::own("ChooseExperts",
                                          {{"count", experts.chosen},
                                           {"groups", experts.groups},
                                           {"kept_groups", experts.kept_groups},
                                           {"normalizes", int64_t{experts.normalizes}},
                                           {"scale", static_cast<float>(experts.scale)}},
                                          2);
  const Operands outputs = writer.apply_for_all(choose, inputs);
  return {outputs[0], outputs[1]};
}

Operand routed_experts(const StepWriter& writer, const ExpertsDescription& experts,
                       const Routing& routing, const Operand& x) {
  const ExpertTensors tensors = expert_tensors(writer, experts);
  const Operand gate = project_chosen(writer, tensors.gate, routing, x);
  const Operand up = project_chosen(writer, tensors.up, routing, x);
  const Operand hidden = experts.clipped_gate
                             ? clipped_product(writer, *experts.clipped_gate, gate, up)
                             : writer.multiply(writer.activate(gate), up);
  // The product weighs and sums, so that a sharded one sends one vector for each row.
  Operand sum =
      writer.project_slots(hidden, tensors.down.matrices, routing.choices, routing.weights);
  if (!tensors.down.biases) return sum;
  const Operand biases = writer.multiply(chosen_biases(writer, tensors.down.biases, routing),
                                         writer.reshape(routing.weights, {experts.chosen, 1}));
  return writer.add(
      sum, writer.apply({"ReduceSum", {{"keepdims", 0}}}, {biases, integer_operand(1, {1})}));
}

}  // namespace troupe::core
