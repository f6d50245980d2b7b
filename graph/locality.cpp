#include "graph/locality.hpp"

namespace troupe::core {

Locality::Locality(const Plan& plan, const CallGraph& call_graph)
    : plan_(plan), spreads_(plan.functions.size()) {
  for (const std::vector<FunctionId>& group : call_graph.groups()) {
    Spread spread;
    for (FunctionId id : group) {
      for (WorkerId worker : plan.functions[id].workers) spread.add(Spread(worker));
      for (const Node& node : plan.program.functions[id].nodes) spread.add(of_arms(node));
    }
    for (FunctionId id : group) spreads_[id] = spread;
  }
}

Spread Locality::of_arms(const Node& call) const {
  Spread spread;
  for (const Arm& arm : call.arms) spread.add(spreads_[arm.function]);
  return spread;
}

bool Locality::has_switch(FunctionId function, size_t node) const {
  return !of_arms(plan_.program.functions[function].nodes[node])
              .fits_on(plan_.functions[function].workers[node]);
}

}  // namespace troupe::core
