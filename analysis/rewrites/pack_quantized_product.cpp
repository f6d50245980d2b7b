// MatMulNBits with constant weights is a packed product like any other.

#include "analysis/rewrites/linear_layer.hpp"

namespace troupe::core {

bool pack_quantized_product(Editor& editor, const Node& node) {
  if (!is(&node, "com.microsoft.MatMulNBits") || !is_ranked_float(editor.fact(node.outputs[0])))
    return false;
  std::vector<VariableId> sources = {node.inputs[1], node.inputs[2]};
  if (input_of(node, 3) != kOmitted) sources.push_back(node.inputs[3]);
  for (const VariableId source : sources)
    if (!editor.weight(source)) return false;

  const int64_t columns = node.operation.integer("N");
  Operation pack = Operation::own("PackQuantized", node.operation.attributes);
  pack.attributes["columns"] = columns;
  const LinearLayer layer = {.x = node.inputs[0],
                             .packed = editor.derive(pack, sources),
                             .columns = columns,
                             .bias = input_of(node, 5)};
  editor.replace(node.outputs[0], layer.add_to(editor));
  return true;
}

}  // namespace troupe::core
