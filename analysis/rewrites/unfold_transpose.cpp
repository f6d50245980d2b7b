// A Transpose of the last two axes, between Reshapes that fold the other axes and unfold them
// again, needs neither.

#include <numeric>

#include "analysis/rewrites/arithmetic.hpp"

namespace troupe::core {

bool unfold_transpose(Editor& editor, const Node& node) {
  if (!is(&node, "Reshape")) return false;
  const Node* transpose = editor.producer(node.inputs[0]);
  if (as_permutation(editor, transpose) != std::vector<int64_t>{0, 2, 1}) return false;
  const Node* fold = editor.producer(transpose->inputs[0], "Reshape");
  if (fold == nullptr) return false;

  const SymbolicShape& before = editor.fact(fold->inputs[0]).shape;
  const SymbolicShape& folded = editor.fact(fold->outputs[0]).shape;
  if (!before.has_rank() || before.rank() < 2 || !same(before[-2], folded[1]) ||
      !same(before[-1], folded[2]))
    return false;
  Dims swapped = before.dims();
  std::swap(swapped.back(), swapped[before.rank() - 2]);
  if (!same(swapped, editor.fact(node.outputs[0]).shape)) return false;

  std::vector<int64_t> order(before.rank());
  std::iota(order.begin(), order.end(), 0);
  std::swap(order.back(), order[before.rank() - 2]);
  editor.replace(node.outputs[0], editor.add({"Transpose", {{"perm", order}}}, {fold->inputs[0]}));
  return true;
}

}  // namespace troupe::core
