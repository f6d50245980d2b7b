// A product with a constant matrix reads a copy that is laid out for the kernel.

#include "analysis/rewrites/linear_layer.hpp"

namespace troupe::core {
namespace {

// A narrower matrix would be mostly padding.
constexpr int64_t kFewestPackedColumns = 4;

// Packing transposes and the product widens, so weights that were derived for that are not needed.
VariableId packed_copy(Editor& editor, std::shared_ptr<const Weight> matrix, bool transposed,
                       int64_t columns) {
  while (!matrix->stored) {
    if (matrix->recipe.is("Transpose")) {
      const std::vector<int64_t> order = matrix->recipe.integers("perm");
      transposed ^= order.empty() || normalize_axis(order[0], 2) == 1;
    } else if (!matrix->recipe.is("Cast") || matrix->type != kFloat32 ||
               !is_narrow_float(matrix->sources[0]->type)) {
      break;
    }
    matrix = std::shared_ptr(matrix->sources[0]);
  }
  const Operation pack = Operation::own(
      "PackMatrix", {{"columns", columns}, {"transposed", static_cast<int64_t>(transposed)}});
  return editor.derive(pack, {editor.constant(matrix)});
}

}  // namespace

bool pack_product(Editor& editor, const Node& node) {
  const bool is_gemm = is(&node, "Gemm");
  if (is_gemm ? node.operation.flag("transA") : !is(&node, "MatMul")) return false;
  const auto matrix = editor.weight(node.inputs[1]);
  if (!matrix || matrix->shape.rank() != 2 || !is_ranked_float(editor.fact(node.inputs[1])))
    return false;
  const bool transposed = is_gemm && node.operation.flag("transB");
  const int64_t columns = matrix->shape[transposed ? 0 : 1];
  if (columns < kFewestPackedColumns || matrix->byte_size() == 0) return false;

  const float beta = is_gemm ? node.operation.real("beta", 1) : 0;
  VariableId addend = beta != 0 ? input_of(node, 2) : kOmitted;
  if (addend != kOmitted && beta != 1) {
    // Gemm scales its addend in float32.
    if (is_narrow_float(matrix->type)) return false;
    const std::vector<VariableId> factors = {addend, scalar_like(editor, addend, beta)};
    addend = editor.weight(addend) ? editor.derive({"Mul"}, factors) : editor.add({"Mul"}, factors);
  }

  LinearLayer layer = {.x = node.inputs[0],
                       .packed = packed_copy(editor, matrix, transposed, columns),
                       .columns = columns,
                       .scale = is_gemm ? node.operation.real("alpha", 1) : 1};
  if (addend != kOmitted) layer.take_addend(editor, addend);
  editor.replace(node.outputs[0], layer.add_to(editor));
  return true;
}

}  // namespace troupe::core
