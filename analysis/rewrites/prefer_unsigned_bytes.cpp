// Integer kernels take unsigned activations. Bytes that are only dequantised again can be made so.

#include <algorithm>

#include "analysis/rewrites/quantization.hpp"

namespace troupe::core {
namespace {

ByteScale as_unsigned(const ByteScale& scale) {
  return {kUint8, scale.scale, scale.zero - INT8_MIN};
}

}  // namespace

bool prefer_unsigned_bytes(Editor& editor, const Node& node) {
  const std::optional<ByteScale> scale = as_quantization(editor, &node);
  if (!scale || scale->type != kInt8 || editor.is_result(node.outputs[0])) return false;
  const std::vector<const Node*> readers = editor.readers(node.outputs[0]);
  const auto dequantizes = [&](const Node* reader) {
    return as_dequantization(editor, reader).has_value();
  };
  if (!std::ranges::all_of(readers, dequantizes)) return false;
  const VariableId bytes = as_unsigned(*scale).quantize(editor, node.inputs[0]);
  for (const Node* reader : readers)
    editor.replace(reader->outputs[0],
                   as_unsigned(*as_dequantization(editor, reader)).dequantize(editor, bytes));
  return true;
}

}  // namespace troupe::core
