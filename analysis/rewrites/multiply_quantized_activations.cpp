// A product of two dequantised tensors that is quantised again is a QLinearMatMul.

#include "analysis/rewrites/quantization.hpp"

namespace troupe::core {

bool multiply_quantized_activations(Editor& editor, const Node& node) {
  const std::optional<ByteScale> y = as_quantization(editor, &node);
  const Node* product = y ? editor.producer(node.inputs[0], "MatMul") : nullptr;
  if (product == nullptr || editor.only_reader(node.inputs[0]) == nullptr) return false;
  const std::optional<ScaledBytes> a = dequantized_from(editor, product->inputs[0]);
  const std::optional<ScaledBytes> b = dequantized_from(editor, product->inputs[1]);
  if (!a || !b || editor.weight(b->bytes)) return false;
  editor.replace(
      node.outputs[0],
      editor.add({"QLinearMatMul"}, {a->bytes, a->scale_constant(editor), a->zero_constant(editor),
                                     b->bytes, b->scale_constant(editor), b->zero_constant(editor),
                                     y->scale_constant(editor), y->zero_constant(editor)}));
  return true;
}

}  // namespace troupe::core
