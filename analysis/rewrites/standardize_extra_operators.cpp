// ONNX Runtime's normalisations and activations become the operators that products absorb and that
// the other rewrites know.

#include "analysis/rewrites/patterns.hpp"
#include "compute/ops/microsoft/fused_layers.hpp"

namespace troupe::core {
namespace {

bool is_output_used(const Editor& editor, const Node& node, size_t index) {
  return index < node.outputs.size() && editor.is_used(node.outputs[index]);
}

VariableId plus_if_given(Editor& editor, VariableId x, VariableId addend) {
  return addend == kOmitted ? x : editor.add({"Add"}, {x, addend});
}

bool replace_skip_normalization(Editor& editor, const Node& node, bool simplified) {
  constexpr size_t kSumOutput = 3;
  if (is_output_used(editor, node, 1) || is_output_used(editor, node, 2)) return false;
  const VariableId biased =
      plus_if_given(editor, node.inputs[0], input_of(node, simplified ? 3 : 4));
  const VariableId sum = editor.add({"Add"}, {biased, node.inputs[1]});
  std::vector<VariableId> inputs = {sum, node.inputs[2]};
  if (!simplified && input_of(node, 3) != kOmitted) inputs.push_back(node.inputs[3]);
  const VariableId normalized =
      editor.add({simplified ? "RMSNormalization" : "LayerNormalization",
                  {{"epsilon", node.operation.real("epsilon", kDefaultSkipEpsilon)}}},
                 inputs);
  if (node.outputs.size() > kSumOutput) editor.replace(node.outputs[kSumOutput], sum);
  editor.replace(node.outputs[0], normalized);
  return true;
}

}  // namespace

bool standardize_extra_operators(Editor& editor, const Node& node) {
  const Operation& operation = node.operation;
  if (node.outputs.empty() || !is_ranked_float(editor.fact(node.outputs[0]))) return false;
  if (operation.is("SimplifiedLayerNormalization") && !is_output_used(editor, node, 1)) {
    editor.replace(node.outputs[0],
                   editor.add({"RMSNormalization", operation.attributes}, node.inputs));
    return true;
  }
  if (operation.domain != "com.microsoft") return false;
  // Their sums are in float32, which an Add of a narrower type is not.
  if (node.inputs.size() > 1 && is_narrow_float(editor.fact(node.inputs[0]).type)) return false;
  if (operation.type == "SkipLayerNormalization")
    return replace_skip_normalization(editor, node, false);
  if (operation.type == "SkipSimplifiedLayerNormalization")
    return replace_skip_normalization(editor, node, true);
  const std::optional<Operation> activation = standard_activation(operation);
  if (!activation) return false;
  const VariableId sum = plus_if_given(editor, node.inputs[0], input_of(node, 1));
  editor.replace(node.outputs[0], editor.add(*activation, {sum}));
  return true;
}

}  // namespace troupe::core
