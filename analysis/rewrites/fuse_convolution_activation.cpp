// A packed convolution applies the activation after it while its result is still in the cache.

#include "analysis/rewrites/patterns.hpp"

namespace troupe::core {
namespace {

struct Activated {
  VariableId x;
  Activation activation;
};

// x * Clip(x + 3, 0, 6) / 6, as PaddlePaddle and TensorFlow export HardSwish. Nothing else reads x.
std::optional<Activated> as_spelled_hard_swish(const Editor& editor, const Node& node) {
  const auto maker = [&](VariableId id, std::string_view name) {
    return editor.only_reader(id) != nullptr ? editor.producer(id, name) : nullptr;
  };
  const bool divides = is(&node, "Div") && editor.scalar(node.inputs[1]) == 6;
  const Node* product = divides ? maker(node.inputs[0], "Mul") : nullptr;
  for (size_t side = 0; product != nullptr && side < 2; ++side) {
    const VariableId x = product->inputs[side];
    const Node* clip = maker(product->inputs[1 - side], "Clip");
    const bool is_relu6 = clip != nullptr && as_activation(editor, *clip) == Activation::kRelu6;
    const Node* sum = is_relu6 ? maker(clip->inputs[0], "Add") : nullptr;
    if (sum != nullptr && editor.scalar(other_operand(*sum, x)) == 3 &&
        editor.readers(x).size() == 2 && !editor.is_result(x) &&
        same(editor.fact(x).shape, editor.fact(node.outputs[0]).shape))
      return Activated{x, Activation::kHardSwishByDivision};
  }
  return std::nullopt;
}

std::optional<Activated> as_only_activation(const Editor& editor, const Node& node) {
  const std::optional<Activation> activation = as_activation(editor, node);
  if (!activation) return as_spelled_hard_swish(editor, node);
  if (editor.only_reader(node.inputs[0]) == nullptr) return std::nullopt;
  return Activated{node.inputs[0], *activation};
}

}  // namespace

bool fuse_convolution_activation(Editor& editor, const Node& node) {
  const std::optional<Activated> found = as_only_activation(editor, node);
  if (!found) return false;
  const Node* convolution = editor.producer(found->x);
  const bool is_packed = is(convolution, "troupe.PackedConv") ||
                         is(convolution, "troupe.ResidualConv") ||
                         is(convolution, "troupe.PackedConvTranspose");
  if (!is_packed || convolution->operation.has("activation")) return false;
  Operation fused = convolution->operation;
  fused.attributes["activation"] = static_cast<int64_t>(found->activation);
  editor.replace(node.outputs[0], editor.add(fused, convolution->inputs));
  return true;
}

}  // namespace troupe::core
