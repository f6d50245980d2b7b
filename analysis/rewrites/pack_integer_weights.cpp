// An integer product with a constant matrix would otherwise pack it at every run.

#include "analysis/rewrites/editor.hpp"

namespace troupe::core {

bool pack_integer_weights(Editor& editor, const Node& node) {
  const bool has_scales = is(&node, "QLinearMatMul");
  if (!has_scales && !is(&node, "MatMulInteger")) return false;
  std::vector<VariableId> inputs = node.inputs;
  VariableId& matrix = inputs[has_scales ? 3 : 1];
  const auto weight = editor.weight(matrix);
  const auto is_bytes = [&](VariableId id) { return is_integer(editor.fact(id).type); };
  if (!weight || weight->shape.rank() != 2 || !is_bytes(inputs[0]) || !is_bytes(matrix) ||
      (has_scales && !is_bytes(inputs.back())))
    return false;
  matrix = editor.derive(Operation::own("PackBytes"), {matrix});
  const Operation packed = Operation::own(
      "Packed" + node.operation.type, {{"depth", weight->shape[0]}, {"columns", weight->shape[1]}});
  editor.replace(node.outputs[0], editor.add(packed, std::move(inputs)));
  return true;
}

}  // namespace troupe::core
