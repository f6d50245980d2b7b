// A packed product applies the scale, bias, residual and activation that follow it.

#include "analysis/rewrites/linear_layer.hpp"

namespace troupe::core {
namespace {

bool absorb_factor(Editor& editor, LinearLayer& layer, double factor) {
  if (layer.residual != kOmitted || (layer.bias != kOmitted && !editor.weight(layer.bias)))
    return false;
  if (layer.bias != kOmitted)
    layer.bias = editor.derive({"Mul"}, {layer.bias, scalar_like(editor, layer.bias, factor)});
  layer.scale *= factor;
  return true;
}

bool absorb_addend(const Editor& editor, LinearLayer& layer, const SymbolicShape& product,
                   VariableId addend) {
  const SymbolicShape& shape = editor.fact(addend).shape;
  if (!shape.has_rank() || shape.rank() > product.rank()) return false;
  if (layer.bias == kOmitted && shape.rank() > 0 && shape[-1].is(layer.columns) &&
      shape.element_count().is(layer.columns)) {
    layer.bias = addend;
    return true;
  }
  // Where the sum repeats the product, the layer would compute it again for each copy.
  for (int64_t back = 1; back <= shape.rank(); ++back)
    if (product[-back].is(1) && !shape[-back].is(1)) return false;
  if (layer.residual != kOmitted) return false;
  layer.residual = addend;
  return true;
}

bool absorb_reader(Editor& editor, LinearLayer& layer, VariableId product, const Node& reader) {
  if (layer.activation != Activation::kNone) return false;
  if (const auto activation = as_activation(editor, reader)) {
    layer.activation = *activation;
    return true;
  }
  if (const auto scaled = as_scaling(editor, &reader))
    return absorb_factor(editor, layer, scaled->factor);
  return is(&reader, "Add") && !broadcasts_from_axis(reader) &&
         absorb_addend(editor, layer, editor.fact(product).shape, other_operand(reader, product));
}

}  // namespace

bool absorb_epilogue(Editor& editor, const Node& node) {
  for (const VariableId input : node.inputs) {
    std::optional<LinearLayer> layer = LinearLayer::only_for(editor, input);
    if (!layer || !absorb_reader(editor, *layer, input, node)) continue;
    editor.replace(node.outputs[0], layer->add_to(editor));
    return true;
  }
  return false;
}

}  // namespace troupe::core
