// Gemm takes only matrices, so exporters flatten its input and reshape its result. A packed product
// takes any rank, and without the second Reshape it can absorb what follows.

#include "analysis/rewrites/linear_layer.hpp"

namespace troupe::core {

bool unflatten_product(Editor& editor, const Node& node) {
  if (!is(&node, "Reshape")) return false;
  std::optional<LinearLayer> layer = LinearLayer::only_for(editor, node.inputs[0]);
  const SymbolicShape& target = editor.fact(node.outputs[0]).shape;
  if (!layer || layer->residual != kOmitted || !target.has_rank() || target.rank() == 0 ||
      !target[-1].is(layer->columns))
    return false;

  const int64_t leading = target.rank() - 1;
  const Dim depth = depth_of_packed(editor.fact(layer->packed), layer->columns);
  VariableId source = layer->x;
  while (!same_leading_axes(editor.fact(source).shape, target, leading)) {
    const Node* view = editor.producer(source);
    if (!is(view, "Reshape") && !is(view, "Flatten")) return false;
    source = view->inputs[0];
  }
  const SymbolicShape& shape = editor.fact(source).shape;
  if (!same(shape.product(leading, shape.rank()), depth)) return false;
  if (shape.rank() != target.rank()) {
    std::vector<int64_t> sizes(leading, 0);  // 0 keeps a size
    sizes.push_back(depth.constant());
    source = editor.add({"Reshape"}, {source, editor.constant(Tensor::list(sizes))});
  }
  layer->x = source;
  editor.replace(node.outputs[0], layer->add_to(editor));
  return true;
}

}  // namespace troupe::core
