// Quantised operators become float ones between DequantizeLinear and QuantizeLinear, so that one
// set of rewrites fuses both forms of quantised files.

#include <algorithm>

#include "analysis/rewrites/patterns.hpp"
#include "compute/ops/microsoft/quantized_forms.hpp"

namespace troupe::core {
namespace {

// QLinearConv and QLinearMatMul have kernels for whatever would not be fused again.
bool is_constant_layer(const Editor& editor, const Node& node) {
  constexpr size_t kWeights = 3;
  const auto is_constant = [&](VariableId id) { return id == kOmitted || editor.weight(id); };
  const auto input = [&](size_t index) -> const Fact& { return editor.fact(node.inputs[index]); };
  const auto is_list = [&](size_t index) {
    return input(index).value && input(index).shape.rank() <= 1;
  };
  if (!std::all_of(node.inputs.begin() + 1, node.inputs.end(), is_constant)) return false;
  for (const size_t scale : {1, 4, 6})
    if (input(scale).type != kFloat32 || !is_integer(input(scale + 1).type) || !is_list(scale) ||
        !is_list(scale + 1) || input(scale).value.size() != input(scale + 1).value.size())
      return false;
  return input(1).value.size() == 1 &&
         (is(&node, "QLinearConv") || input(kWeights).shape.rank() == 2);
}

}  // namespace

bool expand_quantized_operators(Editor& editor, const Node& node) {
  const bool is_standard = is(&node, "QLinearConv") || is(&node, "QLinearMatMul");
  if (!is_standard && node.operation.domain != "com.microsoft") return false;
  if (node.outputs.empty() || !editor.fact(node.outputs[0]).is_tensor() ||
      (is_standard && !is_constant_layer(editor, node)))
    return false;
  std::vector<ElementType> types;
  types.reserve(node.inputs.size());
  for (const VariableId id : node.inputs) types.push_back(editor.fact(id).type);
  const std::optional<Expansion> expansion = expand_quantized(node.operation, types);
  if (!expansion) return false;
  const auto add_step = [&](const Operation& step, const std::vector<VariableId>& operands) {
    // Scales and biases are lists. Weights have more axes, and only workers read them.
    const auto is_list = [&](VariableId id) {
      return id == kOmitted || (editor.weight(id) && editor.weight(id)->shape.rank() <= 1);
    };
    const auto folded = std::ranges::all_of(operands, is_list)
                            ? fold_constants(editor, step, operands)
                            : std::nullopt;
    return folded ? *folded : editor.add_outputs(step, operands);
  };
  editor.replace(node.outputs[0], expansion->evaluate(node.inputs, kOmitted, add_step));
  return true;
}

}  // namespace troupe::core
