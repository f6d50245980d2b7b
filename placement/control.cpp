#include "placement/control.hpp"

#include <algorithm>
#include <map>

#include "compute/op_table.hpp"
#include "graph/locality.hpp"

namespace troupe::core {
namespace {

bool is_counter_like(const Fact& fact) {
  return fact.is_tensor() && !is_float(fact.type) && fact.shape.element_count().is(1);
}

// Gives the number of nodes that it moved.
int32_t hoist_control_in(Function& function) {
  std::vector<bool> early(function.variables.size());
  std::fill_n(early.begin(), function.parameter_count, true);
  const auto is_early = [&](VariableId id) {
    return id == kOmitted || early[id] || function.is_constant(id);
  };
  const auto is_counter = [&](VariableId id) { return is_counter_like(function.fact(id)); };
  std::vector<Node> control;
  std::vector<Node> rest;
  for (Node& node : function.nodes) {
    const OpEntry* entry = node.is_call() ? nullptr : OpTable::all().find(node.operation);
    const bool is_control = entry != nullptr && std::ranges::all_of(node.inputs, is_early) &&
                            ((entry->spec.traits & kReadsOnlyShapes) != 0 ||
                             (std::ranges::all_of(node.inputs, is_counter) &&
                              std::ranges::all_of(node.outputs, is_counter)));
    for (VariableId id : node.outputs) early[id] = is_control;
    (is_control ? control : rest).push_back(std::move(node));
  }
  const auto count = static_cast<int32_t>(control.size());
  function.nodes = std::move(control);
  std::ranges::move(rest, std::back_inserter(function.nodes));
  return count;
}

bool makes_closures(const Program& program) {
  return std::ranges::any_of(program.functions, [](const Function& function) {
    return std::ranges::any_of(function.nodes,
                               [](const Node& node) { return node.operation.is_own("Partial"); });
  });
}

void place_calls_in(Plan& plan, const std::vector<FunctionId>& group,
                    std::vector<Spread>& spreads) {
  const auto spread_of_arms = [&](const Node& node) {
    Spread spread;
    for (const Arm& arm : node.arms) spread.add(spreads[arm.function]);
    return spread;
  };
  const auto for_each_node = [&](const auto& body) {
    for (FunctionId id : group)
      for (size_t i = 0; i < plan.functions[id].workers.size(); ++i)
        body(id, plan.program.functions[id].nodes[i], plan.functions[id].workers[i]);
  };

  Spread whole;
  for_each_node([&](FunctionId id, const Node& node, WorkerId& worker) {
    const bool pinned = touches_closure(plan.functions[id], node);
    if (pinned) worker = plan.closure_worker;
    if (pinned || !node.is_call()) whole.add(Spread(worker));
    whole.add(spread_of_arms(node));
  });
  for (FunctionId id : group) spreads[id] = whole;

  std::map<std::pair<FunctionId, VariableId>, WorkerId> makers;
  for_each_node([&](FunctionId id, const Node& node, WorkerId& worker) {
    if (node.is_call() && !touches_closure(plan.functions[id], node)) {
      const auto maker = makers.find({id, node.has_selector() ? node.inputs[0] : kOmitted});
      const WorkerId otherwise = maker == makers.end() ? worker : maker->second;
      worker = spread_of_arms(node).only_worker().value_or(whole.only_worker().value_or(otherwise));
    }
    for (VariableId output : node.outputs) makers[{id, output}] = worker;
    whole.add(Spread(worker));
  });
  for (FunctionId id : group) spreads[id] = whole;
}

}  // namespace

Plan plan_for_one_worker(Program program) {
  Plan plan{std::move(program)};
  for (const Function& function : plan.program.functions)
    plan.functions.push_back({std::vector<WorkerId>(function.nodes.size(), 0)});
  const bool has_closures = makes_closures(plan.program);
  for (size_t id = 0; id < plan.functions.size(); ++id) {
    const Function& function = plan.program.functions[id];
    for (VariableId v = 0; v < std::ssize(function.variables); ++v) {
      const Fact& fact = function.fact(v);
      if (!fact.symbolic_elements.empty() &&
          std::ranges::none_of(fact.symbolic_elements, &Dim::is_unknown))
        plan.functions[id].sizes.push_back(v);
      if (has_closures && (fact.kind == FactKind::kClosure || fact.kind == FactKind::kAny))
        plan.functions[id].closures.push_back(v);
    }
  }
  return plan;
}

void hoist_control(Plan& plan, const CallGraph& call_graph) {
  for (FunctionId id = 0; id < std::ssize(plan.functions); ++id) {
    const int32_t hoisted = hoist_control_in(plan.program.functions[id]);
    if (call_graph.has_tail_call(id)) plan.functions[id].control_nodes = hoisted;
  }
}

bool touches_closure(const FunctionPlan& placed, const Node& node) {
  const auto is_closure = [&](VariableId id) {
    return std::ranges::binary_search(placed.closures, id);
  };
  return std::ranges::any_of(node.inputs, is_closure) ||
         std::ranges::any_of(node.outputs, is_closure);
}

void place_calls(Plan& plan, const CallGraph& call_graph) {
  const bool has_calls = plan.functions.size() > 1 || call_graph.is_recursive(Program::kEntry);
  if (!has_calls && plan.functions[Program::kEntry].closures.empty()) return;
  std::vector<Spread> spreads(plan.functions.size());
  for (const std::vector<FunctionId>& group : call_graph.groups())
    place_calls_in(plan, group, spreads);
}

}  // namespace troupe::core
