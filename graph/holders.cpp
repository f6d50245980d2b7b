#include "graph/holders.hpp"

#include <algorithm>

namespace troupe::core {

Holders::Holders(const Plan& plan, const CallGraph& call_graph, const Locality& locality)
    : plan_(plan),
      call_graph_(call_graph),
      locality_(locality),
      homes_(plan.functions.size(), kLauncher),
      holders_(plan.functions.size()) {
  find_activated();
  for (FunctionId id : activated_) hold_where_used(id);
  hold_within_loops();
  for (FunctionId id : activated_) settle(id);
}

// Calls body(argument, callee, parameter) for each arm of each switch.
template <class Body>
void Holders::for_each_argument(FunctionId id, const Body& body) {
  const Function& function = plan_.program.functions[id];
  for (size_t position = 0; position < function.nodes.size(); ++position) {
    if (!locality_.has_switch(id, position)) continue;
    const Node& node = function.nodes[position];
    for (const Arm& arm : node.arms)
      for (size_t i = 0; i < arm.arguments.size(); ++i)
        if (const VariableId argument = node.inputs[arm.arguments[i]];
            argument != kOmitted && !function.is_constant(argument))
          body(argument, arm.function, static_cast<VariableId>(arm.capture_count + i));
  }
}

void Holders::find_activated() {
  homes_[Program::kEntry] = 0;
  std::vector<FunctionId> found = {Program::kEntry};
  for (size_t next = 0; next < found.size(); ++next) {
    const FunctionId id = found[next];
    const std::vector<WorkerId>& workers = plan_.functions[id].workers;
    if (!workers.empty()) homes_[id] = workers.back();
    for (size_t position = 0; position < workers.size(); ++position) {
      if (!locality_.has_switch(id, position)) continue;
      for (const Arm& arm : plan_.program.functions[id].nodes[position].arms) {
        if (homes_[arm.function] != kLauncher) continue;
        homes_[arm.function] = workers[position];
        found.push_back(arm.function);
      }
    }
  }
  const auto& groups = call_graph_.groups();
  for (auto group = groups.rbegin(); group != groups.rend(); ++group)
    std::ranges::copy_if(*group, std::back_inserter(activated_),
                         [&](FunctionId id) { return homes_[id] != kLauncher; });
}

void Holders::hold_where_used(FunctionId id) {
  const Function& function = plan_.program.functions[id];
  std::vector<Workers>& holders = holders_[id];
  holders.resize(function.variables.size());
  // Backwards, so that a call's result can wait where it is first used.
  std::vector<WorkerId> first_user(function.variables.size(), kLauncher);
  for (size_t position = function.nodes.size(); position-- > 0;) {
    const Node& node = function.nodes[position];
    const WorkerId worker = plan_.functions[id].workers[position];
    const bool has_switch = locality_.has_switch(id, position);
    for (VariableId output : node.outputs)
      holders[output] = {has_switch && first_user[output] != kLauncher ? first_user[output]
                                                                       : worker};
    const size_t used = has_switch ? static_cast<size_t>(node.has_selector()) : node.inputs.size();
    for (VariableId input : std::span(node.inputs).first(used)) {
      if (input == kOmitted) continue;
      first_user[input] = worker;
      if (input < function.parameter_count) holders[input].insert(worker);
    }
  }
  for (VariableId closure : plan_.functions[id].closures) holders[closure] = {plan_.closure_worker};
}

void Holders::hold_within_loops() {
  for (bool changed = true; std::exchange(changed, false);) {
    for (auto id = activated_.rbegin(); id != activated_.rend(); ++id) {
      for_each_argument(*id, [&](VariableId argument, FunctionId callee, VariableId parameter) {
        if (argument >= plan_.program.functions[*id].parameter_count ||
            std::ranges::binary_search(plan_.functions[*id].closures, argument))
          return;
        Workers& holders = holders_[*id][argument];
        const Workers users = holders_[callee][parameter];
        // An input has no maker, so one that the entry only hands on goes straight to a user.
        if (*id == Program::kEntry && holders.empty() && !users.empty()) holders = {*users.begin()};
        if (!call_graph_.in_one_group(*id, callee)) return;
        for (WorkerId user : users) changed |= holders.insert(user).second;
      });
    }
  }
}

// A parameter that nothing here uses stays where the argument was; a loop's last iteration has the
// say.
void Holders::settle(FunctionId id) {
  for (VariableId v = 0; v < plan_.program.functions[id].parameter_count; ++v)
    if (holders_[id][v].empty()) holders_[id][v] = {homes_[id]};
  for_each_argument(id, [&](VariableId argument, FunctionId callee, VariableId parameter) {
    const bool leaves_loop = call_graph_.is_recursive(id) && !call_graph_.in_one_group(id, callee);
    Workers& holders = holders_[callee][parameter];
    if (!holders.empty() && !(leaves_loop && only_handed_on_.contains({callee, parameter}))) return;
    only_handed_on_.emplace(callee, parameter);
    holders = {*holders_[id][argument].begin()};
  });
}

}  // namespace troupe::core
