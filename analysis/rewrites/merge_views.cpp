// A view of a view is one Reshape, and so is a Transpose that moves only axes of size 1. Where a
// constant can say what shape is wanted, the arithmetic that computed it goes too.

#include <algorithm>

#include "analysis/rewrites/patterns.hpp"

namespace troupe::core {
namespace {

bool keeps_element_order(const Editor& editor, const Node* node) {
  if (node == nullptr || node->outputs.empty() || !editor.fact(node->outputs[0]).is_tensor())
    return false;
  if (auto order = as_permutation(editor, node)) {
    const SymbolicShape& shape = editor.fact(node->inputs[0]).shape;
    std::erase_if(*order, [&](int64_t axis) { return shape[axis].is(1); });
    return std::ranges::is_sorted(*order);
  }
  return is(node, "Reshape") || is(node, "Flatten") || is(node, "Squeeze") || is(node, "Unsqueeze");
}

// Reshape's second input, for every size that the symbols may have: -1 cannot be worked out beside
// a size that may be 0.
std::optional<std::vector<int64_t>> constant_target(const SymbolicShape& from,
                                                    const SymbolicShape& to) {
  if (!same(from.element_count(), to.element_count())) return std::nullopt;
  const int64_t open_sizes = to.rank() - std::ranges::count_if(to.dims(), &Dim::is_constant);
  std::vector<int64_t> target;
  for (int64_t axis = 0; axis < to.rank(); ++axis) {
    if (to[axis].is(0)) return std::nullopt;
    if (to[axis].is_constant())
      target.push_back(to[axis].constant());
    else if (axis < from.rank() && same(from[axis], to[axis]))
      target.push_back(0);
    else if (open_sizes == 1)
      target.push_back(-1);
    else
      return std::nullopt;
  }
  return target;
}

std::optional<VariableId> add_view(Editor& editor, VariableId source, const SymbolicShape& shape) {
  const SymbolicShape& from = editor.fact(source).shape;
  if (same(from, shape)) return source;
  const auto target = constant_target(from, shape);
  if (!target) return std::nullopt;
  return editor.add({"Reshape"}, {source, editor.constant(Tensor::list(*target))});
}

// Takes the axes of size 1 out, and puts them back elsewhere.
VariableId add_moved_ones(Editor& editor, VariableId source, const SymbolicShape& shape) {
  const auto ones_of = [&](const SymbolicShape& sizes) {
    std::vector<int64_t> axes;
    for (int64_t axis = 0; axis < sizes.rank(); ++axis)
      if (sizes[axis].is(1)) axes.push_back(axis);
    return editor.constant(Tensor::list(axes));
  };
  const VariableId bare = editor.add({"Squeeze"}, {source, ones_of(editor.fact(source).shape)});
  return editor.add({"Unsqueeze"}, {bare, ones_of(shape)});
}

}  // namespace

bool merge_views(Editor& editor, const Node& node) {
  if (!keeps_element_order(editor, &node)) return false;
  const VariableId input = node.inputs[0];
  const SymbolicShape& shape = editor.fact(node.outputs[0]).shape;
  const bool transposes = is(&node, "Transpose");
  const bool computes_shape = is(&node, "Reshape") && !editor.weight(node.inputs[1]);

  std::optional<VariableId> merged;
  if (const Node* earlier = editor.producer(input); keeps_element_order(editor, earlier))
    merged = add_view(editor, earlier->inputs[0], shape);
  if (!merged && (transposes || computes_shape)) merged = add_view(editor, input, shape);
  if (!merged && transposes && std::ranges::count(shape.dims(), Dim(1)) > 0)
    merged = add_moved_ones(editor, input, shape);
  if (merged) editor.replace(node.outputs[0], *merged);
  return merged.has_value();
}

}  // namespace troupe::core
