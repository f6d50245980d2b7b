#include "analysis/evaluate_node.hpp"

#include <algorithm>
#include <optional>

#include "analysis/context.hpp"
#include "analysis/refine_stack.hpp"
#include "compute/kernel.hpp"

namespace troupe::core {
namespace {

// Larger inputs are weights, which only workers read.
constexpr size_t kLargestFoldedInput = 64 << 10;
constexpr double kLargestFoldedOutput = 4 << 20;
constexpr double kCostliestFold = 2e7;

bool is_foldable(const Kernel& kernel, InputFacts in, const Facts& out) {
  if (kernel.has(kNeverFolded) || kernel.has(kMachineLayout) || all_known(out)) return false;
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

// Rewrites hand the bytes to an integer kernel, or else dequantise them.
bool dequantizes_weights(const Node& node, InputFacts in) {
  return node.operation.is("DequantizeLinear") && in[0].value && in[0].value.rank() > 1;
}

}  // namespace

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
  Facts outputs = bounds_.infer(node.operation, kernel, InputFacts(inputs));
  if (bytes_left_ <= 0 || dequantizes_weights(node, InputFacts(inputs)) ||
      !is_foldable(kernel, InputFacts(inputs), outputs))
    return outputs;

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
