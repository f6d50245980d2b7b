// PyTorch's bmm takes one batch axis, so models fold batch and heads together and unfold them
// again. What works on each matrix by itself needs neither Reshape.

#include <numeric>

#include "analysis/rewrites/patterns.hpp"

namespace troupe::core {
namespace {

constexpr int kMostFoldedSteps = 5;

// The matrices of `id`, which has one batch axis, computed with the axes `batch` instead.
std::optional<VariableId> unfolded(Editor& editor, VariableId id, const Dims& batch, int depth) {
  const Node* node = editor.producer(id);
  const SymbolicShape& shape = editor.fact(id).shape;
  if (depth == 0 || node == nullptr || !shape.has_rank() || shape.rank() != 3) return std::nullopt;
  if (is(node, "Reshape")) {
    Dims wanted = batch;
    wanted.insert(wanted.end(), {shape[1], shape[2]});
    return same(editor.fact(node->inputs[0]).shape, wanted) ? std::optional(node->inputs[0])
                                                            : std::nullopt;
  }
  if (editor.only_reader(id) == nullptr) return std::nullopt;

  Operation operation = node->operation;
  if (as_permutation(editor, node) == std::vector<int64_t>{0, 2, 1}) {
    std::vector<int64_t> order(batch.size() + 2);
    std::iota(order.begin(), order.end(), 0);
    std::swap(order.back(), order[batch.size()]);
    operation.attributes["perm"] = order;
  } else if (is_softmax_of_rows(editor, node)) {
    operation = {"Softmax"};
  } else if (!is(node, "MatMul") && !as_scaling(editor, node)) {
    return std::nullopt;
  }
  std::vector<VariableId> inputs = node->inputs;
  for (VariableId& input : inputs) {
    if (!is(node, "MatMul") && editor.scalar(input)) continue;
    const std::optional<VariableId> source = unfolded(editor, input, batch, depth - 1);
    if (!source) return std::nullopt;
    input = *source;
  }
  return editor.add(operation, inputs);
}

}  // namespace

bool unfold_batch(Editor& editor, const Node& node) {
  if (!is(&node, "Reshape")) return false;
  const SymbolicShape& shape = editor.fact(node.outputs[0]).shape;
  if (!shape.has_rank() || shape.rank() < 4) return false;
  const Dims batch(shape.dims().begin(), shape.dims().end() - 2);
  const std::optional<VariableId> result =
      unfolded(editor, node.inputs[0], batch, kMostFoldedSteps);
  if (!result || !same(editor.fact(*result).shape, shape)) return false;
  editor.replace(node.outputs[0], *result);
  return true;
}

}  // namespace troupe::core
