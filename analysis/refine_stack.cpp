#include "analysis/refine_stack.hpp"

#include <optional>
#include <span>

#include "analysis/context.hpp"
#include "compute/op.hpp"

namespace troupe::core {
namespace {

struct SizeSource {
  VariableId tensor;
  int64_t axis;
};

// The smallest of the candidates that has this size on some axis.
std::optional<SizeSource> source_of(const Dim& size, std::span<const VariableId> candidates,
                                    const Facts& variables) {
  std::optional<SizeSource> best;
  for (const VariableId id : candidates) {
    const Fact& fact = fact_of(variables, id);
    if (!fact.is_tensor() || fact.may_be_none || !fact.shape.has_rank()) continue;
    if (best && estimated_elements(variables[best->tensor]) <= estimated_elements(fact)) continue;
    for (int64_t axis = 0; axis < fact.shape.rank(); ++axis)
      if (same(fact.shape[axis], size)) best = {id, axis};
  }
  return best;
}

}  // namespace

void refine_stack(Node& node, const Facts& variables) {
  Operation& operation = node.operation;
  if (node.inputs.empty()) return;
  const std::vector<VariableId> candidates(node.inputs.begin() + 1, node.inputs.end());
  node.inputs.resize(1);
  const Fact& items = fact_of(variables, node.inputs[0]);
  if (!items.is_sequence() || items.type == kUndefined || items.length.is(0)) return;
  operation.attributes["type"] = static_cast<int64_t>(items.type);
  if (!items.shape.has_rank()) return;

  std::vector<int64_t> shape = operation.integers("shape");
  if (std::ssize(shape) != items.shape.rank()) shape.assign(items.shape.rank(), -1);
  std::vector<int64_t> open_axes;
  std::vector<int64_t> source_axes;
  for (int64_t axis = 0; axis < items.shape.rank(); ++axis) {
    if (items.shape[axis].is_constant()) {
      shape[axis] = items.shape[axis].constant();
    } else if (const auto source = source_of(items.shape[axis], candidates, variables)) {
      open_axes.push_back(axis);
      source_axes.push_back(source->axis);
      node.inputs.push_back(source->tensor);
    }
  }
  operation.attributes["shape"] = std::move(shape);
  operation.attributes["open_axes"] = std::move(open_axes);
  operation.attributes["source_axes"] = std::move(source_axes);
}

}  // namespace troupe::core
