#include "graph/validate.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "graph/emit.hpp"

namespace troupe::core {
namespace {

void require(bool holds, std::string_view rule) {
  if (!holds) throw ClusterError("the plan breaks the rule that {}", rule);
}

bool is_below(int64_t index, size_t count) {
  return index >= 0 && std::cmp_less(index, count);
}

bool has_fitting_arms(const Node& node) {
  switch (node.call) {
    case CallKind::kNone:
      return node.arms.empty();
    case CallKind::kDirect:
      return node.arms.size() == 1;
    case CallKind::kCondition:
      return node.arms.size() == 2;
    case CallKind::kIndex:
    case CallKind::kClosure:
      return !node.arms.empty();
  }
  return false;
}

void validate_node(const Program& program, const Function& function, const Node& node) {
  require(has_fitting_arms(node), "a node has the arms of its kind");
  if (is_emit(node))
    require(node.inputs.size() == 2 && node.outputs.empty(), "an emit has two inputs");
  if (!node.is_call() && !is_emit(node))
    require(!node.outputs.empty() && node.operation.output_count == std::ssize(node.outputs),
            "a kernel has the outputs of its operation");
  if (node.has_selector())
    require(
        !node.inputs.empty() && node.inputs[0] != kOmitted && !function.is_constant(node.inputs[0]),
        "a selector is computed");
  for (const Arm& arm : node.arms) {
    require(is_below(arm.function, program.functions.size()), "a callee exists");
    const Function& callee = program.functions[arm.function];
    require(arm.capture_count == 0 || (arm.capture_count > 0 && node.call == CallKind::kClosure),
            "only a closure has captures");
    require(arm.capture_count + std::ssize(arm.arguments) == callee.parameter_count &&
                node.outputs.size() == callee.results.size(),
            "a call fits its callee");
    for (int32_t position : arm.arguments)
      require(is_below(position, node.inputs.size()), "an argument is an input");
  }
}

void validate_function(const Plan& plan, const Function& function, const FunctionPlan& placed) {
  const size_t count = function.variables.size();
  require(is_below(function.parameter_count, count + 1), "parameters are variables");
  std::vector<bool> made(count);
  const auto make = [&](VariableId id) {
    require(is_below(id, count) && !made[id], "a value is made once");
    made[id] = true;
  };
  const auto read = [&](VariableId id) {
    require(id == kOmitted || (is_below(id, count) && made[id]),
            "a value is made before it is read");
  };
  for (VariableId id = 0; id < function.parameter_count; ++id) make(id);
  for (VariableId id = 0; std::cmp_less(id, count); ++id)
    if (function.is_constant(id)) make(id);
  for (const Node& node : function.nodes) {
    std::ranges::for_each(node.inputs, read);
    std::ranges::for_each(node.outputs, make);
    validate_node(plan.program, function, node);
  }
  std::ranges::for_each(function.results, read);

  require(placed.workers.size() == function.nodes.size(), "every node is placed");
  for (WorkerId worker : placed.workers)
    require(is_below(worker, plan.worker_count), "a worker exists");
  for (const std::vector<VariableId>* ids : {&placed.sizes, &placed.closures})
    require(std::ranges::is_sorted(*ids) &&
                std::ranges::all_of(*ids, [&](VariableId id) { return is_below(id, count); }),
            "lists of variables are sorted and in range");
}

// Gates have a table with a cell for each arm and input, so they can be far larger than the plan.
void validate_size(const Program& program) {
  constexpr size_t kMostCells = size_t{1} << 23;
  size_t cells = 0;
  for (const Function& function : program.functions)
    for (const Node& node : function.nodes) cells += node.arms.size() * node.inputs.size();
  if (cells > kMostCells)
    throw LimitError("the arms of the plan's calls, times their inputs, are {}; the limit is {}",
                     cells, kMostCells);
}

}  // namespace

void validate(const Plan& plan) {
  require(!plan.functions.empty() && plan.functions.size() == plan.program.functions.size(),
          "there is an entry");
  require(plan.worker_count > 0 && is_below(plan.closure_worker, plan.worker_count),
          "a worker exists");
  validate_size(plan.program);
  for (size_t id = 0; id < plan.functions.size(); ++id)
    validate_function(plan, plan.program.functions[id], plan.functions[id]);
}

}  // namespace troupe::core
