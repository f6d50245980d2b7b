#include "placement/pins.hpp"

#include <algorithm>
#include <set>
#include <unordered_map>

#include <fnmatch.h>

#include "base/error.hpp"
#include "base/parse_number.hpp"

namespace troupe::core {
namespace {

using NodeNames = std::set<std::string>;

bool pin_matches(const Pin& pin, const Node& node) {
  return pin.nodes == node.name || fnmatch(pin.nodes.c_str(), node.name.c_str(), FNM_NOESCAPE) == 0;
}

int32_t pinned_worker(const Pin& pin, const std::vector<std::string>& addresses) {
  const auto named = std::ranges::find(addresses, pin.worker);
  if (named != addresses.end() && !pin.worker.empty()) return named - addresses.begin();
  const std::optional<size_t> index = parse_number<size_t>(pin.worker);
  if (index && *index < addresses.size()) return *index;
  throw InputError(
      "\"{}\" is pinned to \"{}\", which is neither a worker's address nor an index below {}",
      pin.nodes, pin.worker, addresses.size());
}

// Finds the nodes that took over the work of those that rewrites fused away.
class Heirs {
 public:
  Heirs(const Program& imported, const Program& program) : imported_(imported) {
    for (const Function& function : program.functions) {
      for (const Node& node : function.nodes) {
        survivors_.insert(node.name);
        for (const Weight* weight : with_sources(weights_read(function, node)))
          readers_[weight].insert(node.name);
      }
    }
  }

  NodeNames of(const Pin& pin) const {
    NodeNames heirs;
    for (const Function& function : imported_.functions)
      for (size_t position = 0; position < function.nodes.size(); ++position)
        if (pin_matches(pin, function.nodes[position]))
          if (const std::string* heir = heir_of(function, position)) heirs.insert(*heir);
    return heirs;
  }

 private:
  static std::vector<const Weight*> weights_read(const Function& function, const Node& node) {
    std::vector<const Weight*> weights;
    for (VariableId id : node.inputs)
      if (function.is_constant(id)) weights.push_back(function.variables[id].weight.get());
    return weights;
  }

  // The one node that now reads its weight, or else the first survivor that its result reaches.
  const std::string* heir_of(const Function& function, size_t position) const {
    const Node& lost = function.nodes[position];
    for (const Weight* weight : weights_read(function, lost))
      if (const auto found = readers_.find(weight);
          found != readers_.end() && found->second.size() == 1)
        return &*found->second.begin();
    std::set<VariableId> reached(lost.outputs.begin(), lost.outputs.end());
    for (const Node& node : std::span(function.nodes).subspan(position + 1)) {
      if (std::ranges::none_of(node.inputs, [&](VariableId id) { return reached.contains(id); }))
        continue;
      if (survivors_.contains(node.name)) return &node.name;
      reached.insert(node.outputs.begin(), node.outputs.end());
    }
    return nullptr;
  }

  const Program& imported_;
  NodeNames survivors_;
  std::unordered_map<const Weight*, NodeNames> readers_;
};

NodeNames pinned_names(const Pin& pin, const Program& program, const Program* imported) {
  NodeNames names;
  for (const Function& function : program.functions)
    for (const Node& node : function.nodes)
      if (pin_matches(pin, node)) names.insert(node.name);
  if (names.empty() && imported != nullptr) names = Heirs(*imported, program).of(pin);
  if (names.empty())
    throw InputError("the pin \"{}\" matches no node that runs; `troupe plan --json` lists those",
                     pin.nodes);
  return names;
}

std::vector<bool> called_by(const NodeNames& names, const Program& program) {
  std::vector<bool> called(program.functions.size());
  std::vector<const Node*> pending;
  for (const Function& function : program.functions)
    for (const Node& node : function.nodes)
      if (names.contains(node.name)) pending.push_back(&node);
  while (!pending.empty()) {
    const Node& call = *pending.back();
    pending.pop_back();
    for (const Arm& arm : call.arms) {
      if (called[arm.function]) continue;
      called[arm.function] = true;
      for (const Node& node : program.functions[arm.function].nodes) pending.push_back(&node);
    }
  }
  return called;
}

}  // namespace

Assignment resolve_pins(const std::vector<Pin>& pins, const Workload& workload,
                        const Program& program, const Program* imported,
                        const ClusterProfile& cluster) {
  Assignment pinned(workload.size(), kUnassigned);
  for (const Pin& pin : pins) {
    const int32_t worker = pinned_worker(pin, cluster.addresses);
    const NodeNames names = pinned_names(pin, program, imported);
    const std::vector<bool> called = called_by(names, program);
    for (Workload::Position position = 0; position < workload.size(); ++position) {
      const Workload::Task& task = workload.tasks[position];
      if (called[task.function] ||
          names.contains(program.functions[task.function].nodes[task.node].name))
        pinned[position] = worker;
    }
  }
  return pinned;
}

}  // namespace troupe::core
