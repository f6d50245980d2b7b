// A look-up in the transpose of a product's matrix reads the matrix's columns, so that
// tie_embedding can have both share one packed copy.

#include <algorithm>
#include <numeric>

#include "analysis/rewrites/editor.hpp"

namespace troupe::core {

bool gather_before_transposing(Editor& editor, const Node& node) {
  const auto table = is(&node, "Gather") ? editor.weight(node.inputs[0]) : nullptr;
  if (!table || table->shape.rank() != 2 || !table->recipe.is("Transpose") ||
      normalize_axis(node.operation.integer("axis", 0), 2) != 0 ||
      !editor.fact(node.outputs[0]).shape.has_rank())
    return false;
  const std::vector<int64_t> given = table->recipe.integers("perm");
  const VariableId matrix = editor.constant(table->sources[0]);
  const auto multiplies_by_it = [&](const Node* reader) {
    return is(reader, "MatMul") && reader->inputs[1] == matrix;
  };
  if ((!given.empty() && normalize_axis(given[0], 2) == 0) ||
      std::ranges::none_of(editor.readers(matrix), multiplies_by_it))
    return false;

  std::vector<int64_t> first_to_last(editor.fact(node.outputs[0]).shape.rank());
  std::iota(first_to_last.begin(), first_to_last.end() - 1, 1);
  const VariableId columns =
      editor.add({"Gather", {{"axis", int64_t{1}}}}, {matrix, node.inputs[1]});
  editor.replace(node.outputs[0], editor.add({"Transpose", {{"perm", first_to_last}}}, {columns}));
  return true;
}

}  // namespace troupe::core
