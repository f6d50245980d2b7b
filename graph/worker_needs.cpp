#include "graph/worker_needs.hpp"

#include <unordered_set>

namespace troupe::core {
namespace {

std::span<const Node> nodes_of(const Plan& plan, const Unit& unit) {
  const auto* stage = std::get_if<StageUnit>(&unit.role);
  if (stage == nullptr) return {};
  return std::span(plan.program.functions[unit.function].nodes)
      .subspan(stage->first_node, stage->end_node - stage->first_node);
}

}  // namespace

std::vector<FunctionId> local_functions(const Plan& plan, const Wiring& wiring, WorkerId worker) {
  std::vector<FunctionId> found;
  std::vector<bool> seen(plan.functions.size());
  const auto follow = [&](std::span<const Node> nodes) {
    for (const Node& node : nodes) {
      for (const Arm& arm : node.arms) {
        if (!seen[arm.function]) found.push_back(arm.function);
        seen[arm.function] = true;
      }
    }
  };
  for (const Unit& unit : wiring.units)
    if (unit.worker == worker) follow(nodes_of(plan, unit));
  for (size_t next = 0; next < found.size(); ++next)
    follow(plan.program.functions[found[next]].nodes);
  return found;
}

std::vector<std::shared_ptr<const Weight>> weights_of(const Plan& plan, const Wiring& wiring,
                                                      WorkerId worker) {
  std::vector<std::shared_ptr<const Weight>> weights;
  std::unordered_set<const Weight*> seen;
  const auto note = [&](const Function& function, const std::vector<VariableId>& ids) {
    for (VariableId id : ids)
      if (function.is_constant(id) && seen.insert(function.variables[id].weight.get()).second)
        weights.push_back(function.variables[id].weight);
  };
  for (const Unit& unit : wiring.units) {
    if (unit.worker != worker) continue;
    const Function& function = plan.program.functions[unit.function];
    note(function, unit.inputs);
    for (const Node& node : nodes_of(plan, unit)) note(function, node.inputs);
  }
  for (FunctionId id : local_functions(plan, wiring, worker)) {
    const Function& function = plan.program.functions[id];
    for (const Node& node : function.nodes) note(function, node.inputs);
    note(function, function.results);
  }
  return weights;
}

}  // namespace troupe::core
