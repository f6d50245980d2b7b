// What only moves or picks elements does so on the bytes. A DequantizeLinear thus travels down the
// graph, until a product takes it in or a QuantizeLinear undoes it.

#include <algorithm>

#include "analysis/rewrites/quantization.hpp"

namespace troupe::core {
namespace {

constexpr std::string_view kElementMovers[] = {"DepthToSpace", "Flatten",      "Gather", "Reshape",
                                               "Slice",        "SpaceToDepth", "Split",  "Squeeze",
                                               "Transpose",    "Unsqueeze"};

bool pads_with_zeros(const Editor& editor, const Node& node) {
  return is(&node, "Pad") && node.inputs.size() > 1 &&
         (input_of(node, 2) == kOmitted || editor.scalar(node.inputs[2]) == 0);
}

bool keeps_elements(const Editor& editor, const Node& node, const ByteScale& scale) {
  const Operation& operation = node.operation;
  if (pads_with_zeros(editor, node)) return true;
  if (operation.domain.empty() && std::ranges::count(kElementMovers, operation.type) > 0)
    return true;
  const bool picks = is(&node, "MaxPool") ||
                     (is(&node, "Resize") && operation.text("mode", "nearest") == "nearest" &&
                      operation.text("coordinate_transformation_mode", "") != "tf_crop_and_resize");
  // The maximum of an empty window is no byte, until it is quantised.
  return picks && node.outputs.size() == 1 &&
         as_quantization(editor, editor.only_reader(node.outputs[0])) == scale;
}

bool move_dequantization(Editor& editor, const Node& node) {
  const std::optional<ScaledBytes> source = dequantized_from(editor, input_of(node, 0));
  if (!source || !keeps_elements(editor, node, *source)) return false;
  std::vector<VariableId> inputs = node.inputs;
  inputs[0] = source->bytes;
  if (is(&node, "Pad")) {
    inputs.resize(std::max<size_t>(inputs.size(), 3));
    inputs[2] = source->zero_constant(editor);
  }
  const std::vector<VariableId> moved = editor.add_outputs(node.operation, inputs);
  for (size_t i = 0; i < moved.size(); ++i)
    editor.replace(node.outputs[i], source->dequantize(editor, moved[i]));
  return true;
}

VariableId bytes_of(Editor& editor, VariableId floats, const ByteScale& scale) {
  const std::optional<ScaledBytes> source = dequantized_from(editor, floats);
  return source && scale == *source ? source->bytes : scale.quantize(editor, floats);
}

bool move_quantization(Editor& editor, const Node& node, const ByteScale& scale) {
  const VariableId floats = node.inputs[0];
  if (as_dequantization(editor, editor.producer(floats)) == scale) {
    editor.replace(node.outputs[0], bytes_of(editor, floats, scale));
    return true;
  }
  const Node* concat = editor.producer(floats, "Concat");
  if (concat == nullptr || editor.only_reader(floats) == nullptr) return false;
  std::vector<VariableId> parts = concat->inputs;
  for (VariableId& part : parts) part = bytes_of(editor, part, scale);
  editor.replace(node.outputs[0], editor.add(concat->operation, parts));
  return true;
}

}  // namespace

bool keep_bytes(Editor& editor, const Node& node) {
  if (const std::optional<ByteScale> scale = as_quantization(editor, &node))
    return move_quantization(editor, node, *scale);
  return move_dequantization(editor, node);
}

}  // namespace troupe::core
