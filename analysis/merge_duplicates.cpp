#include <numeric>
#include <unordered_map>

#include "analysis/passes.hpp"
#include "compute/op_table.hpp"

namespace troupe::core {
namespace {

// Rewrites make scalars anew, and exporters give each layer its own copy of a causal mask. Other
// weights are not read.
bool is_compared_by_content(const Weight& weight) {
  constexpr size_t kLargestScalars = 64;
  constexpr size_t kLargestMask = 4 << 20;
  return weight.stored &&
         weight.byte_size() <= (weight.type == kBool ? kLargestMask : kLargestScalars);
}

void merge_duplicates_in(Function& function) {
  std::vector<VariableId> first_of(function.variables.size());
  std::iota(first_of.begin(), first_of.end(), 0);
  std::unordered_map<const Weight*, VariableId> constants;
  std::unordered_map<std::string, VariableId> contents;
  for (VariableId& id : first_of) {
    if (!function.is_constant(id)) continue;
    const Weight& weight = *function.variables[id].weight;
    const auto [first, is_new] = constants.try_emplace(&weight, id);
    if (is_new && is_compared_by_content(weight)) {
      std::string key;
      append_key(key, weight.stored);
      first->second = contents.try_emplace(std::move(key), id).first->second;
    }
    id = first->second;
  }
  const auto redirect = [&](std::vector<VariableId>& ids) {
    for (VariableId& id : ids)
      if (id != kOmitted) id = first_of[id];
  };

  std::unordered_map<std::string, const Node*> seen(function.nodes.size());
  for (Node& node : function.nodes) {
    redirect(node.inputs);
    if (node.is_call() || !is_pure(node.operation)) continue;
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
