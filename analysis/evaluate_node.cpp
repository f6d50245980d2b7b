#include "analysis/evaluate_node.hpp"

#include <algorithm>
#include <optional>
#include <span>

#include "compute/kernel.hpp"

namespace troupe::core {
namespace {

// Larger inputs are weights, which only workers read.
constexpr size_t kLargestFoldedInput = 64 << 10;
constexpr double kLargestFoldedOutput = 4 << 20;
constexpr double kCostliestFold = 2e7;

bool is_foldable(const Kernel& kernel, InputFacts in, const Facts& out) {
  if (kernel.has(kRandom) || kernel.has(kMachineLayout) || all_known(out)) return false;
  size_t input_bytes = 0;
  for (size_t i = 0; i < in.size(); ++i) {
    if (!in[i].value && !in[i].is_none()) return false;
    if (in[i].value) input_bytes += in[i].value.byte_size();
  }
  if (kernel.has(kView)) return true;
  const auto is_small_tensor = [](const Fact& fact) {
    return fact.is_tensor() && !fact.may_be_none &&
           estimated_elements(fact) * size_of(fact.type) <= kLargestFoldedOutput;
  };
  if (input_bytes > kLargestFoldedInput || !std::ranges::all_of(out, is_small_tensor)) return false;
  return kernel.has(kMakesOutputs) || kernel.op().cost(in, out) <= kCostliestFold;
}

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

const Fact& fact_of(const Facts& variables, VariableId id) {
  static const Fact none = Fact::none();
  return id == kOmitted ? none : variables[id];
}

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

Facts NodeEvaluator::evaluate(const Node& given, const Facts& variables) {
  if (OpTable::all().find(given.operation) == nullptr)
    return Facts(given.outputs.size(), Fact::any());
  std::optional<Node> refined;
  if (given.operation.is_own("Stack")) refine_stack(refined.emplace(given), variables);
  const Node& node = refined ? *refined : given;
  const Kernel kernel(node.operation);
  std::vector<const Fact*> inputs;
  inputs.reserve(node.inputs.size());
  for (VariableId id : node.inputs) inputs.push_back(&fact_of(variables, id));
  Facts outputs = kernel.infer(InputFacts(inputs));
  if (bytes_left_ <= 0 || !is_foldable(kernel, InputFacts(inputs), outputs)) return outputs;

  std::vector<Value> values(inputs.size());
  std::ranges::transform(inputs, values.begin(), &Fact::value);
  values = kernel.run(values, outputs);
  for (size_t i = 0; i < values.size(); ++i) {
    if (!values[i].is_tensor()) continue;
    outputs[i] = Fact::constant(values[i].tensor());
    if (!kernel.has(kView)) bytes_left_ -= byte_size(values[i]);
  }
  return outputs;
}

}  // namespace troupe::core
