#include "analysis/rewrites/linear_layer.hpp"

namespace troupe::core {

std::optional<LinearLayer> LinearLayer::of(const Node* node) {
  if (!is(node, "troupe.Linear")) return std::nullopt;
  return LinearLayer{
      .x = node->inputs[0],
      .packed = node->inputs[1],
      .columns = node->operation.integer("columns"),
      .scale = node->operation.real("scale", 1),
      .bias = input_of(*node, 2),
      .residual = input_of(*node, 3),
      .activation = static_cast<Activation>(node->operation.integer("activation", 0))};
}

std::optional<LinearLayer> LinearLayer::only_for(const Editor& editor, VariableId id) {
  if (editor.only_reader(id) == nullptr || !is_ranked_float(editor.fact(id))) return std::nullopt;
  return of(editor.producer(id));
}

bool LinearLayer::take_addend(const Editor& editor, VariableId addend) {
  if (residual != kOmitted) return false;
  const SymbolicShape& shape = editor.fact(addend).shape;
  const bool is_row = shape.has_rank() && shape.rank() > 0 && shape[-1].is(columns) &&
                      shape.element_count().is(columns);
  (bias == kOmitted && is_row ? bias : residual) = addend;
  return true;
}

VariableId LinearLayer::add_to(Editor& editor) const {
  Operation operation = Operation::own("Linear", {{"columns", columns}});
  if (scale != 1) operation.attributes["scale"] = scale;
  if (activation != Activation::kNone)
    operation.attributes["activation"] = static_cast<int64_t>(activation);
  std::vector<VariableId> inputs = {x, packed, bias, residual};
  while (inputs.back() == kOmitted) inputs.pop_back();
  return editor.add(operation, inputs);
}

std::vector<VariableId> add_linear_group(Editor& editor, const std::vector<LinearLayer>& layers,
                                         bool gated) {
  std::vector<VariableId> inputs = {layers.front().x};
  std::vector<int64_t> columns;
  std::vector<float> scales;
  std::vector<int64_t> activations;
  for (const LinearLayer& layer : layers) {
    inputs.insert(inputs.end(), {layer.packed, layer.bias});
    columns.push_back(layer.columns);
    scales.push_back(layer.scale);
    activations.push_back(static_cast<int64_t>(layer.activation));
  }
  const Operation group = Operation::own("LinearGroup",
                                         {{"columns", columns},
                                          {"scales", scales},
                                          {"activations", activations},
                                          {"gated", static_cast<int64_t>(gated)}},
                                         gated ? 1 : static_cast<int>(layers.size()));
  return editor.add_outputs(group, inputs);
}

}  // namespace troupe::core
