// Where a product uses the transpose of an embedding table, look-ups read the packed copy too, so
// that the table is held once.

#include "analysis/rewrites/linear_layer.hpp"

namespace troupe::core {

bool tie_embedding(Editor& editor, const Node& node) {
  const std::optional<LinearLayer> layer = LinearLayer::of(&node);
  const auto packed = layer ? editor.weight(layer->packed) : nullptr;
  if (!packed || !packed->recipe.is_own("PackMatrix") || !packed->recipe.flag("transposed"))
    return false;
  const auto& table = packed->sources[0];
  if (table->shape[0] != layer->columns) return false;

  const VariableId table_id = editor.constant(table);
  const Operation gather = Operation::own("GatherColumns", {{"columns", layer->columns}});
  bool changed = false;
  for (const Node* reader : std::vector(editor.readers(table_id))) {
    if (!is(reader, "Gather") || reader->inputs[0] != table_id ||
        normalize_axis(reader->operation.integer("axis", 0), 2) != 0)
      continue;
    VariableId rows = editor.add(gather, {layer->packed, reader->inputs[1]});
    if (table->type != kFloat32)
      rows = editor.add({"Cast", {{"to", static_cast<int64_t>(table->type)}}}, {rows});
    editor.replace(reader->outputs[0], rows);
    changed = true;
  }
  return changed;
}

}  // namespace troupe::core
