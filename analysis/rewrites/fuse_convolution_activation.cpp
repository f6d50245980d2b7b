// A packed convolution applies the activation after it while its result is still in the cache.

#include "analysis/rewrites/patterns.hpp"

namespace troupe::core {

bool fuse_convolution_activation(Editor& editor, const Node& node) {
  const std::optional<Activation> activation = as_activation(editor, node);
  if (!activation || editor.only_reader(node.inputs[0]) == nullptr) return false;
  const Node* convolution = editor.producer(node.inputs[0]);
  const bool is_packed = is(convolution, "troupe.PackedConv") ||
                         is(convolution, "troupe.ResidualConv") ||
                         is(convolution, "troupe.PackedConvTranspose");
  if (!is_packed || convolution->operation.has("activation")) return false;
  Operation fused = convolution->operation;
  fused.attributes["activation"] = static_cast<int64_t>(*activation);
  editor.replace(node.outputs[0], editor.add(fused, convolution->inputs));
  return true;
}

}  // namespace troupe::core
