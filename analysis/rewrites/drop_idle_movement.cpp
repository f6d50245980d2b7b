// Nodes that, by the facts, hand an input on as it is.

#include <algorithm>

#include "analysis/rewrites/editor.hpp"

namespace troupe::core {
namespace {

// Whether the list is known, and has only elements in [least, most].
bool is_within(const std::optional<std::vector<int64_t>>& list, int64_t least, int64_t most) {
  return list && std::ranges::all_of(*list, [&](int64_t n) { return n >= least && n <= most; });
}

bool hands_first_input_on(const Editor& editor, const Node& node) {
  const Fact& from = editor.fact(node.inputs[0]);
  const Fact& to = editor.fact(node.outputs[0]);
  if (!from.is_tensor() || from.may_be_none || !to.is_tensor()) return false;
  if (is(&node, "Cast") || is(&node, "CastLike")) return from.type == to.type;
  if (!same(from.shape, to.shape)) return false;
  if (is(&node, "Slice")) return is_within(editor.listed(node, "steps", 4), 1, INT64_MAX);
  if (is(&node, "Pad")) return is_within(editor.listed(node, "pads", 1), 0, 0);
  return std::ranges::any_of(std::array{"Reshape", "Flatten", "Squeeze", "Expand", "Tile", "Split"},
                             [&](const char* name) { return is(&node, name); });
}

bool drop_empty_parts(Editor& editor, const Node& concat) {
  if (!editor.fact(concat.outputs[0]).is_tensor()) return false;
  std::vector<VariableId> parts = concat.inputs;
  std::erase_if(parts, [&](VariableId id) {
    const SymbolicShape& shape = editor.fact(id).shape;
    return shape.has_rank() && shape[concat.operation.integer("axis")].is(0);
  });
  if (parts.empty() || (parts.size() > 1 && parts.size() == concat.inputs.size())) return false;
  editor.replace(concat.outputs[0],
                 parts.size() == 1 ? parts[0] : editor.add(concat.operation, parts));
  return true;
}

}  // namespace

bool drop_idle_movement(Editor& editor, const Node& node) {
  if (node.inputs.empty() || node.outputs.size() != 1) return false;
  if (is(&node, "Concat")) return drop_empty_parts(editor, node);
  if (!hands_first_input_on(editor, node)) return false;
  editor.replace(node.outputs[0], node.inputs[0]);
  return true;
}

}  // namespace troupe::core
