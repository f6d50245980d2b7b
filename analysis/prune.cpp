#include <algorithm>
#include <unordered_map>

#include "analysis/passes.hpp"
#include "graph/emit.hpp"

namespace troupe::core {
namespace {

// What is needed of each function. A parameter that is only handed round a loop is not.
class Liveness {
 public:
  struct Call {
    FunctionId caller;
    const Node* node;
    const Arm* arm;
  };
  struct OfFunction {
    bool reached = false;
    std::vector<bool> variables;
    std::vector<bool> nodes;
    std::vector<int32_t> producers;
    std::vector<Call> calls;  // to it
  };

  explicit Liveness(const Program& program) : program_(program), live_(program.functions.size()) {
    has_effects_ = std::ranges::any_of(
        program.functions, [](const Function& f) { return std::ranges::any_of(f.nodes, is_emit); });
    reach(Program::kEntry, true);
    while (!new_nodes_.empty() || !new_variables_.empty()) {
      const bool is_node = !new_nodes_.empty();
      auto& list = is_node ? new_nodes_ : new_variables_;
      const auto [function, index] = list.back();
      list.pop_back();
      if (is_node)
        follow_node(function, program.functions[function].nodes[index]);
      else
        follow_variable(function, index);
    }
  }

  const OfFunction& operator[](FunctionId id) const { return live_[id]; }

 private:
  void reach(FunctionId id, bool keep_parameters) {
    const Function& function = program_.functions[id];
    OfFunction& live = live_[id];
    if (!std::exchange(live.reached, true)) {
      live.variables.resize(function.variables.size());
      live.nodes.resize(function.nodes.size());
      live.producers.assign(function.variables.size(), -1);
      for (int32_t position = 0; position < std::ssize(function.nodes); ++position) {
        const Node& node = function.nodes[position];
        for (VariableId output : node.outputs) live.producers[output] = position;
        if (is_emit(node) || (has_effects_ && node.is_call())) need_node(id, position);
      }
      for (VariableId result : function.results) need_variable(id, result);
    }
    if (keep_parameters)
      for (VariableId v = 0; v < function.parameter_count; ++v) need_variable(id, v);
  }

  void need_node(FunctionId id, int32_t position) {
    if (live_[id].nodes[position]) return;
    live_[id].nodes[position] = true;
    new_nodes_.emplace_back(id, position);
  }

  void need_variable(FunctionId id, VariableId variable) {
    if (variable == kOmitted || live_[id].variables[variable]) return;
    live_[id].variables[variable] = true;
    new_variables_.emplace_back(id, variable);
  }

  void need_argument(const Call& call, VariableId parameter) {
    const int32_t argument = parameter - call.arm->capture_count;
    if (argument >= 0) need_variable(call.caller, call.node->inputs[call.arm->arguments[argument]]);
  }

  void follow_node(FunctionId id, const Node& node) {
    if (node.has_selector()) need_variable(id, node.inputs[0]);
    if (!node.is_call())
      for (VariableId input : node.inputs) need_variable(id, input);
    for (const Arm& arm : node.arms) {
      // A closure holds all of its captures, whatever its function does with them.
      reach(arm.function, node.call == CallKind::kClosure);
      const Call& call = live_[arm.function].calls.emplace_back(Call{id, &node, &arm});
      for (VariableId v = 0; v < program_.functions[arm.function].parameter_count; ++v)
        if (live_[arm.function].variables[v]) need_argument(call, v);
    }
  }

  void follow_variable(FunctionId id, VariableId variable) {
    if (variable < program_.functions[id].parameter_count)
      for (const Call& call : live_[id].calls) need_argument(call, variable);
    else if (const int32_t producer = live_[id].producers[variable]; producer >= 0)
      need_node(id, producer);
  }

  const Program& program_;
  std::vector<OfFunction> live_;
  bool has_effects_ = false;
  std::vector<std::pair<FunctionId, int32_t>> new_nodes_;
  std::vector<std::pair<FunctionId, VariableId>> new_variables_;
};

// Leaves a call with its selector and, once each, the arguments that some arm needs.
void prune_arguments(Node& node, const Liveness& liveness, const std::vector<FunctionId>& new_ids) {
  std::vector<VariableId> inputs(node.inputs.begin(),
                                 node.inputs.begin() + (node.has_selector() ? 1 : 0));
  std::unordered_map<VariableId, int32_t> positions;
  for (Arm& arm : node.arms) {
    std::vector<int32_t> arguments;
    for (size_t i = 0; i < arm.arguments.size(); ++i) {
      if (!liveness[arm.function].variables[arm.capture_count + i]) continue;
      const VariableId id = node.inputs[arm.arguments[i]];
      const auto [position, is_new] = positions.try_emplace(id, inputs.size());
      if (is_new) inputs.push_back(id);
      arguments.push_back(position->second);
    }
    arm.arguments = std::move(arguments);
    arm.function = new_ids[arm.function];
  }
  node.inputs = std::move(inputs);
}

Function pruned(Function old, FunctionId id, const Liveness& liveness,
                const std::vector<FunctionId>& new_ids) {
  Function function{std::move(old.name)};
  std::vector<VariableId> renumbered(old.variables.size(), kOmitted);
  const auto keep = [&](VariableId& variable) {
    if (variable == kOmitted) return;
    if (renumbered[variable] == kOmitted) {
      renumbered[variable] = static_cast<VariableId>(function.variables.size());
      function.variables.push_back(std::move(old.variables[variable]));
    }
    variable = renumbered[variable];
  };
  for (VariableId v = 0; v < old.parameter_count; ++v)
    if (VariableId parameter = v; liveness[id].variables[v]) keep(parameter);
  function.parameter_count = static_cast<int32_t>(function.variables.size());
  for (size_t position = 0; position < old.nodes.size(); ++position) {
    if (!liveness[id].nodes[position]) continue;
    Node& node = function.nodes.emplace_back(std::move(old.nodes[position]));
    if (node.is_call()) prune_arguments(node, liveness, new_ids);
    std::ranges::for_each(node.inputs, keep);
    std::ranges::for_each(node.outputs, keep);
  }
  function.results = std::move(old.results);
  std::ranges::for_each(function.results, keep);
  return function;
}

}  // namespace

void prune(Program& program) {
  const Liveness liveness(program);
  const auto count = static_cast<FunctionId>(program.functions.size());
  std::vector<FunctionId> new_ids(count);
  for (FunctionId id = 0, next = 0; id < count; ++id)
    if (liveness[id].reached) new_ids[id] = next++;
  std::vector<Function> functions;
  for (FunctionId id = 0; id < count; ++id)
    if (liveness[id].reached)
      functions.push_back(pruned(std::move(program.functions[id]), id, liveness, new_ids));
  program.functions = std::move(functions);
}

}  // namespace troupe::core
