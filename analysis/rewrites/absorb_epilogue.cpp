// A packed product applies the scale, bias, residual and activation that follow it. It takes them
// only in that order and once each, so that every step rounds as it did alone.

#include "analysis/rewrites/linear_layer.hpp"

namespace troupe::core {
namespace {

bool has_addend(const LinearLayer& layer) {
  return layer.bias != kOmitted || layer.residual != kOmitted;
}

bool absorb_factor(LinearLayer& layer, const Scaled& scaled) {
  if (!scaled.is_exact || layer.scale != 1 || has_addend(layer)) return false;
  layer.scale = static_cast<float>(scaled.factor);
  return true;
}

bool absorb_addend(const Editor& editor, LinearLayer& layer, const Fact& product,
                   VariableId addend) {
  // Between its steps, the layer does not round to a narrow type.
  if (is_narrow_float(product.type) && has_addend(layer)) return false;
  const SymbolicShape& shape = editor.fact(addend).shape;
  if (!shape.has_rank() || shape.rank() > product.shape.rank()) return false;
  // Where the sum repeats the product, the layer would compute it again for each copy.
  for (int64_t back = 1; back <= shape.rank(); ++back)
    if (product.shape[-back].is(1) && !shape[-back].is(1)) return false;
  return layer.take_addend(editor, addend);
}

bool absorb_reader(Editor& editor, LinearLayer& layer, VariableId product, const Node& reader) {
  if (layer.activation != Activation::kNone) return false;
  if (const auto activation = as_activation(editor, reader)) {
    layer.activation = *activation;
    return true;
  }
  if (const auto scaled = as_scaling(editor, &reader)) return absorb_factor(layer, *scaled);
  return is(&reader, "Add") && !broadcasts_from_axis(reader) &&
         absorb_addend(editor, layer, editor.fact(product), other_operand(reader, product));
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
