// A Split of a packed product's columns is made once, in the weights, and not in every result.

#include <algorithm>

#include "analysis/rewrites/linear_layer.hpp"

namespace troupe::core {

bool split_product(Editor& editor, const Node& node) {
  if (!is(&node, "Split") || node.outputs.size() > kMostGroupedLayers ||
      !works_on_last_axis(editor, node, 0))
    return false;
  const std::optional<LinearLayer> whole = LinearLayer::only_for(editor, node.inputs[0]);
  if (!whole || whole->residual != kOmitted ||
      (whole->bias != kOmitted && !editor.weight(whole->bias)))
    return false;
  const auto packed = editor.weight(whole->packed);
  const auto has_columns = [&](VariableId id) {
    const Dim& columns = editor.fact(id).shape[-1];
    return columns.is_constant() && columns.constant() > 0;
  };
  if (!packed || !packed->recipe.is_own("PackMatrix") ||
      !std::ranges::all_of(node.outputs, has_columns))
    return false;

  const auto list_of = [&](int64_t number) {
    return editor.constant(Tensor::list<int64_t>({number}));
  };
  int64_t first = 0;
  for (const VariableId output : node.outputs) {
    LinearLayer part = *whole;
    part.columns = editor.fact(output).shape[-1].constant();
    Operation pack = packed->recipe;
    pack.attributes["first_column"] = pack.integer("first_column", 0) + first;
    pack.attributes["columns"] = part.columns;
    part.packed = editor.derive(pack, {editor.constant(packed->sources[0])});
    if (part.bias != kOmitted)
      part.bias = editor.derive(
          {"Slice"}, {part.bias, list_of(first), list_of(first + part.columns), list_of(-1)});
    editor.replace(output, part.add_to(editor));
    first += part.columns;
  }
  return true;
}

}  // namespace troupe::core
