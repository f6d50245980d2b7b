#pragma once

#include <deque>
#include <memory>
#include <unordered_map>

#include "actors/routine.hpp"
#include "base/function_ref.hpp"
#include "graph/call_graph.hpp"
#include "graph/wiring.hpp"

namespace troupe::core {

// Gives the tensor of each weight: see WeightStore.
using ResolveWeights =
    FunctionRef<std::vector<Tensor>(std::span<const std::shared_ptr<const Weight>>)>;

// One worker's part of a plan, ready to run: its stages and local functions compiled, and its
// constants in memory. It never changes.
class WorkerProgram {
 public:
  WorkerProgram(std::shared_ptr<const Plan> plan, WorkerId worker, ResolveWeights resolve);

  const Plan& plan() const { return *plan_; }
  const Wiring& wiring() const { return wiring_; }
  WorkerId worker() const { return worker_; }
  const Routine& stage(UnitId unit) const { return stages_.at(unit); }
  size_t weight_bytes() const { return weight_bytes_; }

  // Null for a variable that is no constant; none for kOmitted.
  const Value* constant(const Function& function, VariableId id) const;

 private:
  class Compiler;

  void load_constants(ResolveWeights resolve);
  void align(const Function& function, VariableId id);
  const Kernel& kernel_for(const Node& node);

  std::shared_ptr<const Plan> plan_;
  WorkerId worker_;
  Wiring wiring_;
  CallGraph call_graph_;
  std::unordered_map<const Weight*, Value> constants_;
  // Equal operations share one, which then stays in the processor's cache from layer to layer.
  std::unordered_map<std::string, Kernel> shared_kernels_;
  std::unordered_map<const Node*, Kernel> kernels_with_state_;
  std::unordered_map<FunctionId, Routine> functions_;
  std::unordered_map<UnitId, Routine> stages_;
  size_t weight_bytes_ = 0;
  uint32_t segment_count_ = 0;
};

}  // namespace troupe::core
