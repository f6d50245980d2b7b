#include "actors/worker_program.hpp"

#include <algorithm>
#include <numeric>

#include "actors/routine_compiler.hpp"
#include "graph/worker_needs.hpp"

namespace troupe::core {

WorkerProgram::WorkerProgram(std::shared_ptr<const Plan> plan, WorkerId worker,
                             ResolveWeights resolve)
    : plan_(std::move(plan)), worker_(worker), wiring_(wire(*plan_)), call_graph_(plan_->program) {
  load_constants(resolve);

  const std::vector<Function>& functions = plan_->program.functions;
  for (FunctionId id : local_functions(*plan_, wiring_, worker)) functions_[id];
  for (const std::vector<FunctionId>& group : call_graph_.groups()) {
    for (FunctionId id : group) {
      if (!functions_.contains(id)) continue;
      bool& may_run_long = functions_[id].may_run_long = call_graph_.is_recursive(id);
      for (const Node& node : functions[id].nodes)
        for (const Arm& arm : node.arms) may_run_long |= functions_.at(arm.function).may_run_long;
    }
  }
  for (auto& [id, routine] : functions_) {
    std::vector<VariableId> parameters(functions[id].parameter_count);
    std::iota(parameters.begin(), parameters.end(), 0);
    Compiler(*this, id, functions[id].nodes, routine)
        .compile(parameters, functions[id].results, call_graph_.has_tail_call(id));
    if (routine.keeps_state) throw ModelError("a function that is called cannot keep state");
  }

  for (UnitId id = 0; id < std::ssize(wiring_.units); ++id) {
    const Unit& unit = wiring_.units[id];
    if (unit.worker != worker) continue;
    const Function& function = functions[unit.function];
    for (VariableId input : unit.inputs) align(function, input);
    if (const auto* stage = std::get_if<StageUnit>(&unit.role))
      Compiler(
          *this, unit.function,
          std::span(function.nodes).subspan(stage->first_node, stage->end_node - stage->first_node),
          stages_[id])
          .compile(unit.inputs, stage->outputs, false);
  }
}

const Value* WorkerProgram::constant(const Function& function, VariableId id) const {
  static const Value none;
  if (id == kOmitted) return &none;
  return function.is_constant(id) ? &constants_.at(function.variables[id].weight.get()) : nullptr;
}

void WorkerProgram::load_constants(ResolveWeights resolve) {
  const std::vector<std::shared_ptr<const Weight>> weights = weights_of(*plan_, wiring_, worker_);
  std::vector<Tensor> tensors = resolve(weights);
  std::unordered_set<const std::byte*> counted;
  for (size_t i = 0; i < weights.size(); ++i) {
    if (counted.insert(tensors[i].data()).second) weight_bytes_ += tensors[i].byte_size();
    constants_[weights[i].get()] = std::move(tensors[i]);
  }
}

const Kernel& WorkerProgram::kernel_for(const Node& node) {
  std::string key;
  append_key(key, node.operation);
  const Kernel& shared = shared_kernels_.try_emplace(std::move(key), node.operation).first->second;
  if (!shared.has(kKeepsState)) return shared;
  return kernels_with_state_.try_emplace(&node, node.operation).first->second;
}

void WorkerProgram::align(const Function& function, VariableId id) {
  if (!function.is_constant(id)) return;
  Tensor& tensor = constants_.at(function.variables[id].weight.get()).tensor();
  tensor = tensor.aligned();
}

}  // namespace troupe::core
