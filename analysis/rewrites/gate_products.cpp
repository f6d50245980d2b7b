// SwiGLU and its kin multiply two packed products of one input. They become one operator.

#include "analysis/rewrites/linear_layer.hpp"

namespace troupe::core {

bool gate_products(Editor& editor, const Node& node) {
  if (!is(&node, "Mul")) return false;
  const auto gate = LinearLayer::only_for(editor, node.inputs[0]);
  const auto up = LinearLayer::only_for(editor, node.inputs[1]);
  if (!gate || !up || gate->x != up->x || gate->columns != up->columns ||
      gate->residual != kOmitted || up->residual != kOmitted)
    return false;
  editor.replace(node.outputs[0], add_linear_group(editor, {*gate, *up}, true)[0]);
  return true;
}

}  // namespace troupe::core
