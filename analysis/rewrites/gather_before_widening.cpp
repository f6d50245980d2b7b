// A look-up in a table that a Cast has widened reads the narrow table, and widens only its result.

#include "analysis/rewrites/editor.hpp"

namespace troupe::core {

bool gather_before_widening(Editor& editor, const Node& node) {
  const auto table = is(&node, "Gather") ? editor.weight(node.inputs[0]) : nullptr;
  if (!table || !table->recipe.is("Cast") || table->type != kFloat32 ||
      !is_narrow_float(table->sources[0]->type))
    return false;
  const VariableId rows =
      editor.add(node.operation, {editor.constant(table->sources[0]), node.inputs[1]});
  editor.replace(node.outputs[0], editor.add(table->recipe, {rows}));
  return true;
}

}  // namespace troupe::core
