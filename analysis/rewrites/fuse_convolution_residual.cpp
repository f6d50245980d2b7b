// A packed convolution adds another image of the same shape to its result as it stores that.

#include "analysis/rewrites/editor.hpp"

namespace troupe::core {

bool fuse_convolution_residual(Editor& editor, const Node& node) {
  if ((!is(&node, "Add") && !is(&node, "Sum")) || node.inputs.size() != 2 ||
      !same(editor.fact(node.inputs[0]).shape, editor.fact(node.inputs[1]).shape))
    return false;
  for (size_t side = 0; side < 2; ++side) {
    const Node* convolution = editor.producer(node.inputs[side], "troupe.PackedConv");
    if (convolution == nullptr || convolution->operation.has("activation") ||
        editor.only_reader(node.inputs[side]) == nullptr)
      continue;
    std::vector<VariableId> inputs = convolution->inputs;
    inputs.insert(inputs.begin(), node.inputs[1 - side]);
    editor.replace(
        node.outputs[0],
        editor.add(Operation::own("ResidualConv", convolution->operation.attributes), inputs));
    return true;
  }
  return false;
}

}  // namespace troupe::core
