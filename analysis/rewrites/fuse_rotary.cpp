// Rotary embedding, written out: x * cosines + concat(-second half of x, first half) * sines.

#include "analysis/rewrites/arithmetic.hpp"

namespace troupe::core {
namespace {

// Where a Slice or Split that cuts only the last axis of `whole` starts to make `part`.
std::optional<int64_t> start_of_part(const Editor& editor, VariableId part, VariableId whole) {
  const Node* cut = editor.producer(part);
  const SymbolicShape& shape = editor.fact(whole).shape;
  if (cut == nullptr || input_of(*cut, 0) != whole) return std::nullopt;
  if (is(cut, "Split") && cut->outputs.size() == 2 && works_on_last_axis(editor, *cut, 0))
    return part == cut->outputs[0] ? 0 : shape[-1].constant() / 2;
  if (!is(cut, "Slice")) return std::nullopt;

  using List = std::vector<int64_t>;
  const auto list = [&](std::string_view attribute, size_t input) -> std::optional<List> {
    if (input_of(*cut, input) == kOmitted) return cut->operation.integers(attribute);
    return editor.fact(cut->inputs[input]).integers();
  };
  const auto starts = list("starts", 1);
  const auto axes = list("axes", 3);
  const auto steps = list("steps", 4);
  if (!starts || starts->size() != 1 || (axes != List{-1} && axes != List{shape.rank() - 1}) ||
      (steps != List{} && steps != List{1}))
    return std::nullopt;
  return starts->front() < 0 ? starts->front() + shape[-1].constant() : starts->front();
}

bool is_half_turned(const Editor& editor, VariableId turned, VariableId x) {
  const Node* joined = editor.producer(turned, "Concat");
  const Fact& fact = editor.fact(x);
  if (joined == nullptr || joined->inputs.size() != 2 || !works_on_last_axis(editor, *joined, 1) ||
      !is_ranked_float(fact) || fact.shape.rank() == 0 || !fact.shape[-1].is_constant() ||
      fact.shape[-1].constant() % 2 != 0)
    return false;
  const int64_t half = fact.shape[-1].constant() / 2;
  const auto is_half = [&](VariableId part, int64_t start) {
    return start_of_part(editor, part, x) == start && editor.fact(part).shape[-1].is(half);
  };
  const Node* negated = editor.producer(joined->inputs[0], "Neg");
  return negated != nullptr && is_half(negated->inputs[0], half) && is_half(joined->inputs[1], 0);
}

bool fuse_rotary_terms(Editor& editor, const Node& sum, VariableId x, VariableId cosines,
                       const Node& second_term) {
  for (const VariableId turned : second_term.inputs) {
    if (!is_half_turned(editor, turned, x)) continue;
    const VariableId sines = other_operand(second_term, turned);
    const auto is_as_wide = [&](VariableId id) {
      const SymbolicShape& shape = editor.fact(id).shape;
      return shape.has_rank() && shape.rank() > 0 && same(shape[-1], editor.fact(x).shape[-1]);
    };
    if (!is_as_wide(cosines) || !is_as_wide(sines)) continue;

    Operation rotate = Operation::own("RotateHalves");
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
  if (!is(&node, "Add")) return false;
  for (size_t side = 0; side < 2; ++side) {
    const Node* first = editor.producer(node.inputs[side], "Mul");
    const Node* second = editor.producer(node.inputs[1 - side], "Mul");
    if (first == nullptr || second == nullptr) return false;
    for (const VariableId x : first->inputs)
      if (fuse_rotary_terms(editor, node, x, other_operand(*first, x), *second)) return true;
  }
  return false;
}

}  // namespace troupe::core
