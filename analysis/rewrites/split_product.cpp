// Where a packed product is only read in parts, its weights are cut once, and not every result.

#include "analysis/rewrites/linear_layer.hpp"

namespace troupe::core {
namespace {

// The outputs of the readers of `id`, if they are all runs of its columns, and no more than it has.
std::vector<VariableId> column_runs(const Editor& editor, VariableId id, int64_t columns) {
  std::vector<VariableId> parts;
  for (const Node* reader : editor.readers(id))
    for (const VariableId output : reader->outputs) {
      const std::optional<Columns> part = as_columns(editor, output);
      if (!part || part->step != 1 || part->count == 0 || part->count > columns) return {};
      columns -= part->count;
      parts.push_back(output);
    }
  return parts;
}

}  // namespace

bool split_product(Editor& editor, const Node& node) {
  const std::optional<LinearLayer> whole = LinearLayer::of(&node);
  if (!whole || editor.is_result(node.outputs[0]) || whole->residual != kOmitted ||
      (whole->bias != kOmitted && !editor.weight(whole->bias)))
    return false;
  const auto packed = editor.weight(whole->packed);
  const std::vector<VariableId> parts = column_runs(editor, node.outputs[0], whole->columns);
  if (!packed || !(packed->recipe.is_own("PackMatrix") || packed->recipe.is_own("PackQuantized")) ||
      parts.empty() || parts.size() > kMostGroupedLayers)
    return false;

  const auto list_of = [&](int64_t number) {
    return editor.constant(Tensor::list<int64_t>({number}));
  };
  std::vector<VariableId> sources;
  sources.reserve(packed->sources.size());
  for (const auto& source : packed->sources) sources.push_back(editor.constant(source));
  for (const VariableId part : parts) {
    const Columns columns = *as_columns(editor, part);
    LinearLayer layer = *whole;
    layer.columns = columns.count;
    Operation pack = packed->recipe;
    pack.attributes["first_column"] = pack.integer("first_column", 0) + columns.first;
    pack.attributes["columns"] = columns.count;
    layer.packed = editor.derive(pack, sources);
    if (layer.bias != kOmitted)
      layer.bias = editor.derive({"Slice"}, {layer.bias, list_of(columns.first),
                                             list_of(columns.first + columns.count), list_of(-1)});
    editor.replace(part, layer.add_to(editor));
  }
  return true;
}

}  // namespace troupe::core
