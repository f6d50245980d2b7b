// Where a product uses the transpose of an embedding table, look-ups read the packed copy too, so
// that the table is held once.

#include <numeric>

#include "analysis/rewrites/linear_layer.hpp"

namespace troupe::core {

bool tie_embedding(Editor& editor, const Node& node) {
  const std::optional<LinearLayer> layer = LinearLayer::of(&node);
  const auto packed = layer ? editor.weight(layer->packed) : nullptr;
  if (!packed || !packed->recipe.is_own("PackMatrix")) return false;
  const auto& table = packed->sources[0];
  const int64_t axis = packed->recipe.flag("transposed") ? 0 : 1;
  if (table->shape[axis] != layer->columns) return false;

  const VariableId table_id = editor.constant(table);
  const Operation gather = Operation::own("GatherColumns", {{"columns", layer->columns}});
  bool changed = false;
  for (const Node* reader : std::vector(editor.readers(table_id))) {
    if (!is(reader, "Gather") || reader->inputs[0] != table_id ||
        normalize_axis(reader->operation.integer("axis", 0), 2) != axis ||
        !editor.fact(reader->outputs[0]).shape.has_rank())
      continue;
    VariableId rows = editor.add(gather, {layer->packed, reader->inputs[1]});
    if (table->type != kFloat32) rows = editor.add(Operation::cast_to(table->type), {rows});
    if (axis == 1) {
      std::vector<int64_t> last_to_first(editor.fact(rows).shape.rank());
      std::iota(last_to_first.begin(), last_to_first.end(), -1);
      last_to_first[0] = std::ssize(last_to_first) - 1;
      rows = editor.add({"Transpose", {{"perm", last_to_first}}}, {rows});
    }
    editor.replace(reader->outputs[0], rows);
    changed = true;
  }
  return changed;
}

}  // namespace troupe::core
