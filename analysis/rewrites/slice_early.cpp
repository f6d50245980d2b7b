// A slice of rows moves up through whatever treats each row alone, so that only those rows are
// computed: of a language model's logits, for one, generation reads only the last position's.

#include <algorithm>

#include "analysis/rewrites/patterns.hpp"
#include "compute/op_table.hpp"

namespace troupe::core {
namespace {

// The only axis that a Slice with constant bounds cuts, counted from the end.
std::optional<int64_t> only_sliced_axis(const Editor& editor, const Node& node) {
  if (!is(&node, "Slice") || node.inputs.size() < 4) return std::nullopt;
  const auto is_one_constant = [&](VariableId id) {
    return id == kOmitted || editor.scalar(id).has_value();
  };
  const SymbolicShape& shape = editor.fact(node.inputs[0]).shape;
  if (!shape.has_rank() || node.inputs[3] == kOmitted ||
      !std::all_of(node.inputs.begin() + 1, node.inputs.end(), is_one_constant))
    return std::nullopt;
  return normalize_axis(*editor.scalar(node.inputs[3]), shape.rank()) - shape.rank();
}

// How many of the first inputs broadcast to the output's rows. The others are the same for all.
size_t row_operand_count(const Editor& editor, const Node& node) {
  if (is(&node, "MatMul")) {
    const SymbolicShape& right = editor.fact(node.inputs[1]).shape;
    return right.has_rank() && right.rank() == 2 ? 1 : 0;
  }
  if (is(&node, "troupe.Linear")) return input_of(node, 3) == kOmitted ? 1 : 0;
  if (is(&node, "com.microsoft.MatMulNBits")) return 1;
  return !node.is_call() && is_elementwise(node.operation) ? node.inputs.size() : 0;
}

bool may_vary_on(const SymbolicShape& shape, int64_t axis_from_end) {
  return !shape.has_rank() || (shape.rank() >= -axis_from_end && !shape[axis_from_end].is(1));
}

}  // namespace

bool slice_early(Editor& editor, const Node& node) {
  const std::optional<int64_t> axis = only_sliced_axis(editor, node);
  if (!axis || *axis == -1 || editor.only_reader(node.inputs[0]) == nullptr) return false;
  const Node* maker = editor.producer(node.inputs[0]);
  if (maker == nullptr || maker->outputs.size() != 1) return false;

  // With several operands to cut, the slices would multiply.
  std::vector<size_t> varying;
  for (size_t i = 0, count = row_operand_count(editor, *maker); i < count; ++i)
    if (maker->inputs[i] != kOmitted && may_vary_on(editor.fact(maker->inputs[i]).shape, *axis))
      varying.push_back(i);
  if (varying.size() != 1) return false;
  std::vector<VariableId> operands = maker->inputs;
  VariableId& rows = operands[varying[0]];
  if (!editor.fact(rows).shape.has_rank() || editor.weight(rows)) return false;

  std::vector<VariableId> slice = node.inputs;
  slice[0] = rows;
  slice[3] = editor.constant(Tensor::list<int64_t>({*axis + editor.fact(rows).shape.rank()}));
  rows = editor.add(node.operation, slice);
  editor.replace(node.outputs[0], editor.add(maker->operation, operands));
  return true;
}

}  // namespace troupe::core
