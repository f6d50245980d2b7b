// A product of two variables reads them through strides, in place of Transposes.

#include "analysis/rewrites/patterns.hpp"

namespace troupe::core {

bool absorb_transposes(Editor& editor, const Node& node) {
  if (!is(&node, "MatMul")) return false;
  Operation product = Operation::own("StridedMatMul");
  std::vector<VariableId> inputs = node.inputs;
  for (size_t side = 0; side < 2; ++side) {
    const Node* transpose = editor.producer(inputs[side]);
    const auto order = as_permutation(editor, transpose);
    if (!order || order->size() < 2) continue;
    // The kernel is fast where either the rows or the columns of a matrix are dense.
    const int64_t last = std::ssize(*order) - 1;
    if ((*order)[last] != last && (*order)[last - 1] != last) continue;
    product.attributes[side == 0 ? "left_perm" : "right_perm"] = *order;
    inputs[side] = transpose->inputs[0];
  }
  if (product.attributes.empty()) return false;
  editor.replace(node.outputs[0], editor.add(product, inputs));
  return true;
}

}  // namespace troupe::core
