// Rotary embedding, written out: x * cosines + (x with each pair turned by 90 degrees) * sines.

#include "analysis/rewrites/patterns.hpp"

namespace troupe::core {
namespace {

enum class Pairing { kHalves, kNeighbours };

// What has a last axis of size 1 added to make this, or else kOmitted.
VariableId without_last_axis(const Editor& editor, VariableId id) {
  const Node* view = editor.producer(id);
  if (!is(view, "Unsqueeze") && !is(view, "Reshape")) return kOmitted;
  const SymbolicShape& before = editor.fact(view->inputs[0]).shape;
  if (!before.has_rank()) return kOmitted;
  Dims after = before.dims();
  after.emplace_back(1);
  return same(after, editor.fact(id).shape) ? view->inputs[0] : kOmitted;
}

// How x is paired, if `turned` has (-b, a) for each of its pairs (a, b).
std::optional<Pairing> pairing_of(const Editor& editor, VariableId turned, VariableId x) {
  const SymbolicShape& shape = editor.fact(x).shape;
  if (!is_ranked_float(editor.fact(x)) || shape.rank() == 0 || !shape[-1].is_constant() ||
      shape[-1].constant() % 2 != 0 || !same(shape, editor.fact(turned).shape))
    return std::nullopt;
  const int64_t half = shape[-1].constant() / 2;

  // Neighbours are stacked on a new axis, which is then flattened.
  const Node* flatten = editor.producer(turned, "Reshape");
  const Node* joined = editor.producer(flatten != nullptr ? flatten->inputs[0] : turned, "Concat");
  if (joined == nullptr || joined->inputs.size() != 2 || !works_on_last_axis(editor, *joined, 1))
    return std::nullopt;
  const auto part = [&](size_t index) {
    return flatten != nullptr ? without_last_axis(editor, joined->inputs[index])
                              : joined->inputs[index];
  };
  const Node* negated = editor.producer(part(0), "Neg");
  const int64_t step = flatten != nullptr ? 2 : 1;
  if (negated == nullptr || as_columns(editor, part(1)) != Columns{x, 0, half, step} ||
      as_columns(editor, negated->inputs[0]) !=
          Columns{x, flatten != nullptr ? 1 : half, half, step})
    return std::nullopt;
  return flatten != nullptr ? Pairing::kNeighbours : Pairing::kHalves;
}

bool fuse_rotary_terms(Editor& editor, const Node& sum, VariableId x, VariableId cosines,
                       const Node& second_term) {
  for (const VariableId turned : second_term.inputs) {
    const std::optional<Pairing> pairing = pairing_of(editor, turned, x);
    if (!pairing) continue;
    const VariableId sines = other_operand(second_term, turned);
    const auto is_as_wide = [&](VariableId id) {
      const SymbolicShape& shape = editor.fact(id).shape;
      return shape.has_rank() && shape.rank() > 0 && same(shape[-1], editor.fact(x).shape[-1]);
    };
    if (!is_as_wide(cosines) || !is_as_wide(sines)) continue;

    Operation rotate = Operation::own(
        "RotatePairs", {{"interleaved", static_cast<int64_t>(pairing == Pairing::kNeighbours)}});
    const auto order = as_permutation(editor, editor.producer(x));
    if (order && order->back() + 1 == std::ssize(*order)) {
      rotate.attributes["perm"] = *order;
      x = editor.producer(x)->inputs[0];
    }
    editor.replace(sum.outputs[0], editor.add(rotate, {x, cosines, sines}));
    return true;
  }
  return false;
}

}  // namespace

bool fuse_rotary(Editor& editor, const Node& node) {
  if (!is(&node, "Add") || broadcasts_from_axis(node)) return false;
  for (size_t side = 0; side < 2; ++side) {
    const Node* first = editor.producer(node.inputs[side], "Mul");
    const Node* second = editor.producer(node.inputs[1 - side], "Mul");
    if (first == nullptr || second == nullptr || broadcasts_from_axis(*first) ||
        broadcasts_from_axis(*second))
      return false;
    for (const VariableId x : first->inputs)
      if (fuse_rotary_terms(editor, node, x, other_operand(*first, x), *second)) return true;
  }
  return false;
}

}  // namespace troupe::core
