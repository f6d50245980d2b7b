// Work on constants that is too large to fold at load is done once, by the worker that needs it.

#include <algorithm>

#include "analysis/rewrites/editor.hpp"

namespace troupe::core {
namespace {

// These cannot fail on data, so running them early cannot fail a branch that is never taken.
constexpr std::string_view kInfallibleOperators[] = {
    "Add",     "Cast",  "Concat", "Flatten", "Mul", "Neg",       "Not",   "QuantizeLinear",
    "Reshape", "Slice", "Sqrt",   "Squeeze", "Sub", "Transpose", "Trilu", "Unsqueeze"};

// Enough for float16 to float32, but not for a broadcast.
constexpr size_t kMostWeightGrowth = 4;

}  // namespace

bool derive_weights(Editor& editor, const Node& node) {
  if (!node.operation.domain.empty() ||
      std::ranges::count(kInfallibleOperators, node.operation.type) == 0)
    return false;
  size_t source_bytes = 0;
  for (VariableId id : node.inputs) {
    if (id == kOmitted) continue;
    const auto weight = editor.weight(id);
    if (!weight || weight->type == kString) return false;
    source_bytes += weight->byte_size();
  }
  const Fact& result = editor.fact(node.outputs[0]);
  const Dim bytes = result.shape.element_count() * size_of(result.type);
  if (result.type == kString || !result.shape.concrete() ||
      !at_most(bytes, kMostWeightGrowth * source_bytes))
    return false;
  editor.replace(node.outputs[0], editor.derive(node.operation, node.inputs));
  return true;
}

}  // namespace troupe::core
