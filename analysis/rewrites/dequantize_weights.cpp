// Constants that no integer kernel takes are dequantised once, and then packed as any others. Those
// in blocks belong to large language models, which could not afford that.

#include <algorithm>

#include "analysis/rewrites/patterns.hpp"

namespace troupe::core {

bool dequantize_weights(Editor& editor, const Node& node) {
  constexpr size_t kLargestFolded = 64 << 10;
  const auto is_constant = [&](VariableId id) { return id == kOmitted || editor.weight(id); };
  if (!is(&node, "DequantizeLinear") || !std::ranges::all_of(node.inputs, is_constant))
    return false;
  const bool is_small = editor.weight(node.inputs[0])->byte_size() <= kLargestFolded;
  if (!is_small && node.operation.integer("block_size", 0) != 0) return false;
  const std::optional<std::vector<VariableId>> folded =
      is_small ? fold_constants(editor, node.operation, node.inputs) : std::nullopt;
  editor.replace(node.outputs[0],
                 folded ? folded->front() : editor.derive(node.operation, node.inputs));
  return true;
}

}  // namespace troupe::core
