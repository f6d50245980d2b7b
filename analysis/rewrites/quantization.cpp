#include "analysis/rewrites/quantization.hpp"

#include "base/numbers.hpp"

namespace troupe::core {
namespace {

std::optional<ByteScale> byte_scale_of(const Editor& editor, const Node& node, VariableId bytes,
                                       VariableId floats) {
  constexpr double kLargestScale = 0x1p40;
  const ElementType type = editor.fact(bytes).type;
  const std::optional<double> scale = editor.scalar(node.inputs[1]);
  const std::optional<double> zero =
      input_of(node, 2) == kOmitted ? 0 : editor.scalar(node.inputs[2]);
  if ((type != kUint8 && type != kInt8) || editor.fact(floats).type != kFloat32 ||
      editor.fact(node.inputs[1]).type != kFloat32 || node.operation.integer("precision", 0) != 0 ||
      !editor.fact(bytes).is_tensor() || !scale || !zero ||
      !(*scale >= 1 / kLargestScale && *scale <= kLargestScale))
    return std::nullopt;
  return ByteScale{type, static_cast<float>(*scale), static_cast<int32_t>(*zero)};
}

}  // namespace

VariableId ByteScale::scale_constant(Editor& editor) const {
  return editor.constant(Tensor::scalar(scale));
}

VariableId ByteScale::zero_constant(Editor& editor) const {
  Tensor byte(type, {});
  set_integer(byte, 0, zero);
  return editor.constant(byte);
}

VariableId ByteScale::quantize(Editor& editor, VariableId floats) const {
  return editor.add({"QuantizeLinear"}, {floats, scale_constant(editor), zero_constant(editor)});
}

VariableId ByteScale::dequantize(Editor& editor, VariableId bytes) const {
  return editor.add({"DequantizeLinear"}, {bytes, scale_constant(editor), zero_constant(editor)});
}

std::optional<ByteScale> as_quantization(const Editor& editor, const Node* node) {
  if (!is(node, "QuantizeLinear")) return std::nullopt;
  return byte_scale_of(editor, *node, node->outputs[0], node->inputs[0]);
}

std::optional<ByteScale> as_dequantization(const Editor& editor, const Node* node) {
  if (!is(node, "DequantizeLinear")) return std::nullopt;
  return byte_scale_of(editor, *node, node->inputs[0], node->outputs[0]);
}

std::optional<ScaledBytes> dequantized_from(const Editor& editor, VariableId floats) {
  const Node* producer = editor.producer(floats);
  const std::optional<ByteScale> scale = as_dequantization(editor, producer);
  if (!scale) return std::nullopt;
  return ScaledBytes{*scale, producer->inputs[0]};
}

}  // namespace troupe::core
