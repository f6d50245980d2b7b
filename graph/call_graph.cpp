#include "graph/call_graph.hpp"

#include <algorithm>

namespace troupe::core {

CallGraph::CallGraph(const Program& program) {
  const size_t count = program.functions.size();
  std::vector<std::vector<FunctionId>> callees(count);
  for (size_t id = 0; id < count; ++id)
    for (const Node& node : program.functions[id].nodes)
      for (const Arm& arm : node.arms) callees[id].push_back(arm.function);
  find_groups(callees);

  recursive_.resize(count);
  has_tail_call_.resize(count);
  for (const std::vector<FunctionId>& group : groups_) {
    for (FunctionId id : group) {
      const auto comes_back = [&](FunctionId callee) { return in_one_group(id, callee); };
      const Function& function = program.functions[id];
      recursive_[id] = std::ranges::any_of(callees[id], comes_back);
      has_tail_call_[id] =
          function.ends_in_tail_call() &&
          std::ranges::any_of(function.nodes.back().arms, comes_back, &Arm::function);
    }
  }
}

// Tarjan's algorithm, with its stack on the heap.
void CallGraph::find_groups(const std::vector<std::vector<FunctionId>>& callees) {
  constexpr int32_t kUnseen = -1;
  struct Visit {
    FunctionId function;
    size_t next_callee;
    int32_t lowest;
  };
  group_of_.assign(callees.size(), kUnseen);
  std::vector<int32_t> position(callees.size(), kUnseen);
  std::vector<FunctionId> open;
  std::vector<Visit> path;
  const auto enter = [&](FunctionId function) {
    position[function] = static_cast<int32_t>(open.size());
    open.push_back(function);
    path.push_back({function, 0, position[function]});
  };

  enter(Program::kEntry);
  while (!path.empty()) {
    Visit& visit = path.back();
    if (visit.next_callee < callees[visit.function].size()) {
      const FunctionId callee = callees[visit.function][visit.next_callee++];
      if (position[callee] == kUnseen)
        enter(callee);
      else if (group_of_[callee] == kUnseen)
        visit.lowest = std::min(visit.lowest, position[callee]);
      continue;
    }
    const Visit done = visit;
    path.pop_back();
    if (done.lowest < position[done.function]) {
      path.back().lowest = std::min(path.back().lowest, done.lowest);
      continue;
    }
    groups_.emplace_back(open.begin() + done.lowest, open.end());
    open.resize(done.lowest);
    for (FunctionId member : groups_.back()) group_of_[member] = std::ssize(groups_) - 1;
  }
}

}  // namespace troupe::core
