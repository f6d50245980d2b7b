// A quantised layer rounds its result to bytes itself. On the way it may add other bytes, and clip.

#include <algorithm>
#include <cmath>

#include "analysis/rewrites/patterns.hpp"
#include "analysis/rewrites/quantization.hpp"
#include "compute/kernels/requantization.hpp"
#include "compute/ops/quantized/quantized_layer.hpp"

namespace troupe::core {
namespace {

// The layer that makes `id`, if that has one reader.
const Node* quantized_layer_for(const Editor& editor, VariableId id) {
  const Node* layer = editor.only_reader(id) != nullptr ? editor.producer(id) : nullptr;
  return is(layer, "troupe.QuantizedConv") || is(layer, "troupe.QuantizedLinear") ? layer : nullptr;
}

// Of a Relu, or of a Clip with constant bounds.
std::optional<FloatRange> as_clipping(const Editor& editor, const Node* node) {
  if (is(node, "Relu")) return FloatRange{0, INFINITY};
  if (!is(node, "Clip")) return std::nullopt;
  const auto bound = [&](std::string_view attribute, size_t input, float fallback) -> float {
    if (input_of(*node, input) == kOmitted) return node->operation.real(attribute, fallback);
    return editor.scalar(node->inputs[input]).value_or(NAN);
  };
  const FloatRange range = {bound("min", 1, -INFINITY), bound("max", 2, INFINITY)};
  return range.lowest <= range.highest ? std::optional(range) : std::nullopt;
}

void set_output(Operation& layer, const ByteScale& y, FloatRange clipping) {
  const FloatRange all = byte_bounds(y.type, y.zero);
  const auto steps = [&](float bound) {
    return std::clamp(std::nearbyint(bound / y.scale), all.lowest, all.highest);
  };
  layer.attributes["y_type"] = static_cast<int64_t>(y.type);
  layer.attributes["y_zero"] = int64_t{y.zero};
  layer.attributes["bounds"] = std::vector{steps(clipping.lowest), steps(clipping.highest)};
}

VariableId in_steps_of(Editor& editor, VariableId list, const ByteScale& y) {
  return fold_constants(editor, {"Div"}, {list, y.scale_constant(editor)})->front();
}

VariableId add_rounding_layer(Editor& editor, const Node& layer, const ByteScale& y,
                              FloatRange clipping) {
  Operation operation = layer.operation;
  set_output(operation, y, clipping);
  std::vector<VariableId> inputs = layer.inputs;
  for (const size_t list : {quantized_layer::kFactors, quantized_layer::kShifts})
    inputs[list] = in_steps_of(editor, inputs[list], y);
  return editor.add(operation, inputs);
}

// The input number `side` of the sum may be a layer's dequantised result.
VariableId add_residual_layer(Editor& editor, const Node& sum, size_t side, const ByteScale& y,
                              FloatRange clipping) {
  const std::optional<ScaledBytes> result = dequantized_from(editor, sum.inputs[side]);
  const std::optional<ScaledBytes> residual = dequantized_from(editor, sum.inputs[1 - side]);
  if (!result || !residual || editor.only_reader(sum.inputs[side]) == nullptr) return kOmitted;
  const Node* layer = quantized_layer_for(editor, result->bytes);
  if (layer == nullptr || input_of(*layer, quantized_layer::kResidual) != kOmitted ||
      layer->operation.integer("y_zero") != result->zero ||
      !same(editor.fact(result->bytes).shape, editor.fact(residual->bytes).shape))
    return kOmitted;
  Operation operation = layer->operation;
  operation.attributes["result_bounds"] = operation.reals("bounds");
  operation.attributes["result_factor"] = result->scale / y.scale;
  operation.attributes["residual_factor"] = residual->scale / y.scale;
  operation.attributes["residual_zero"] = int64_t{residual->zero};
  set_output(operation, y, clipping);
  std::vector<VariableId> inputs = layer->inputs;
  inputs.resize(quantized_layer::kInputCount, kOmitted);
  inputs[quantized_layer::kResidual] = residual->bytes;
  return editor.add(operation, inputs);
}

VariableId add_fused_layer(Editor& editor, VariableId floats, const ByteScale& y,
                           FloatRange clipping) {
  if (const Node* layer = quantized_layer_for(editor, floats))
    return add_rounding_layer(editor, *layer, y, clipping);
  const Node* sum = editor.producer(floats, "Add");
  if (sum == nullptr || editor.only_reader(floats) == nullptr) return kOmitted;
  const VariableId fused = add_residual_layer(editor, *sum, 0, y, clipping);
  return fused != kOmitted ? fused : add_residual_layer(editor, *sum, 1, y, clipping);
}

}  // namespace

bool fuse_requantization(Editor& editor, const Node& node) {
  const std::optional<ByteScale> y = as_quantization(editor, &node);
  if (!y) return false;
  const VariableId floats = node.inputs[0];
  const Node* clip = editor.only_reader(floats) != nullptr ? editor.producer(floats) : nullptr;
  const std::optional<FloatRange> clipping = as_clipping(editor, clip);
  const VariableId fused = clipping ? add_fused_layer(editor, clip->inputs[0], *y, *clipping)
                                    : add_fused_layer(editor, floats, *y, {-INFINITY, INFINITY});
  if (fused == kOmitted) return false;
  editor.replace(node.outputs[0], fused);
  return true;
}

}  // namespace troupe::core
