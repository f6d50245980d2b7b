// Outside training, Dropout is a copy.

#include "analysis/rewrites/editor.hpp"

namespace troupe::core {

bool remove_dropout(Editor& editor, const Node& node) {
  if (!is(&node, "Dropout")) return false;
  if (node.operation.version < 7 && !node.operation.flag("is_test")) return false;
  if (const VariableId mode = input_of(node, 2); mode != kOmitted) {
    if (editor.fact(mode).integers() != std::vector<int64_t>{0}) return false;
  }
  const VariableId copy = node.outputs[0];
  if (!editor.is_used(copy)) return false;
  editor.replace(copy, node.inputs[0]);
  return true;
}

}  // namespace troupe::core
