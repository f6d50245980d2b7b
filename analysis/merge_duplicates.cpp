#include <numeric>
#include <unordered_map>

#include "analysis/passes.hpp"
#include "compute/op_table.hpp"

namespace troupe::core {
namespace {

bool is_pure_kernel(const Node& node) {
  const OpEntry* entry = node.is_call() ? nullptr : OpTable::all().find(node.operation);
  return entry != nullptr && (entry->spec.traits & kRandom) == 0;
}

void merge_duplicates_in(Function& function) {
  std::vector<VariableId> first_of(function.variables.size());
  std::iota(first_of.begin(), first_of.end(), 0);
  std::unordered_map<const Weight*, VariableId> constants;
  for (VariableId& id : first_of)
    if (function.is_constant(id))
      id = constants.try_emplace(function.variables[id].weight.get(), id).first->second;
  const auto redirect = [&](std::vector<VariableId>& ids) {
    for (VariableId& id : ids)
      if (id != kOmitted) id = first_of[id];
  };

  std::unordered_map<std::string, const Node*> seen(function.nodes.size());
  for (Node& node : function.nodes) {
    redirect(node.inputs);
    if (!is_pure_kernel(node)) continue;
    std::string key;
    append_key(key, node.operation);
    key.append(reinterpret_cast<const char*>(node.inputs.data()),
               node.inputs.size() * sizeof(VariableId));
    const Node* first = seen.try_emplace(std::move(key), &node).first->second;
    for (size_t i = 0; i < node.outputs.size(); ++i) first_of[node.outputs[i]] = first->outputs[i];
  }
  redirect(function.results);
}

}  // namespace

void merge_duplicates(Program& program) {
  for (Function& function : program.functions) merge_duplicates_in(function);
}

}  // namespace troupe::core
