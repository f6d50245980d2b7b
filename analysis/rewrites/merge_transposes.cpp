// Two Transposes in a row are one, or none.

#include <algorithm>

#include "analysis/rewrites/patterns.hpp"

namespace troupe::core {

bool merge_transposes(Editor& editor, const Node& node) {
  if (!is(&node, "Transpose") || !editor.fact(node.outputs[0]).is_tensor()) return false;
  std::optional<std::vector<int64_t>> order = as_permutation(editor, &node);
  if (!order) return false;
  VariableId source = node.inputs[0];
  const Node* earlier = editor.producer(source);
  if (const auto earlier_order = as_permutation(editor, earlier)) {
    for (int64_t& axis : *order) axis = (*earlier_order)[axis];
    source = earlier->inputs[0];
  }
  if (std::ranges::is_sorted(*order))
    editor.replace(node.outputs[0], source);
  else if (source != node.inputs[0])
    editor.replace(node.outputs[0], editor.add({"Transpose", {{"perm", *order}}}, {source}));
  else
    return false;
  return true;
}

}  // namespace troupe::core
