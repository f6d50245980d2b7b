// Packed products of one input, such as queries, keys and values, wake the threads once.

#include "analysis/rewrites/linear_layer.hpp"

namespace troupe::core {

bool group_products(Editor& editor, const Node& node) {
  if (!is(&node, "troupe.Linear")) return false;
  // Many layers share an input that has many readers, and they may go to different workers.
  const std::vector<const Node*>& readers = editor.readers(node.inputs[0]);
  if (readers.size() > 2 * kMostGroupedLayers) return false;

  std::vector<LinearLayer> layers;
  std::vector<VariableId> results;
  for (const Node* reader : readers) {
    const std::optional<LinearLayer> layer = LinearLayer::of(reader);
    // With nothing but constants for its other inputs, no member can depend on another.
    if (!layer || layer->x != node.inputs[0] || !editor.weight(layer->packed) ||
        layer->residual != kOmitted || (layer->bias != kOmitted && !editor.weight(layer->bias)))
      continue;
    layers.push_back(*layer);
    results.push_back(reader->outputs[0]);
  }
  if (layers.size() < 2 || layers.size() > kMostGroupedLayers) return false;
  const std::vector<VariableId> outputs = add_linear_group(editor, layers, false);
  for (size_t i = 0; i < outputs.size(); ++i) editor.replace(results[i], outputs[i]);
  return true;
}

}  // namespace troupe::core
