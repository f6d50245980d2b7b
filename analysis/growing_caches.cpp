#include "analysis/growing_caches.hpp"

#include <algorithm>
#include <optional>

namespace troupe::core {
namespace {

class CacheFinder {
 public:
  CacheFinder(const Function& function, FunctionId id)
      : function_(function), id_(id), readers_(function.variables.size()) {
    for (const Node& node : function.nodes)
      for (VariableId input : node.inputs)
        if (input != kOmitted && !node.is_own_kernel("Sizes")) readers_[input].push_back(&node);
  }

  std::vector<GrowingCache> find() const {
    std::vector<GrowingCache> caches;
    for (VariableId parameter = 0; parameter < function_.parameter_count; ++parameter)
      if (const auto cache = cache_from(parameter)) caches.push_back(*cache);
    for (;;) {
      const auto lonely = std::ranges::find_if(
          caches, [&](const GrowingCache& cache) { return lacks_partner(cache, caches); });
      if (lonely == caches.end()) return caches;
      caches.erase(lonely);
    }
  }

 private:
  bool is_result(VariableId id) const { return std::ranges::count(function_.results, id) > 0; }

  const Node* only_reader(VariableId id) const {
    const bool has_one = readers_[id].size() == 1 && !is_result(id) && !readers_[id][0]->is_call();
    return has_one ? readers_[id][0] : nullptr;
  }

  std::optional<GrowingCache> cache_from(VariableId parameter) const {
    const Node* reader = only_reader(parameter);
    const bool is_named = reader != nullptr && reader->is_own_kernel("NameSize");
    const VariableId named = is_named ? reader->outputs[0] : parameter;
    const Node* concat = only_reader(named);
    const Fact& fact = function_.fact(named);
    if (concat == nullptr || !concat->operation.is("Concat") || concat->inputs.size() != 2 ||
        concat->inputs[0] != named || !fact.is_tensor() || fact.may_be_none ||
        !fact.shape.has_rank() || !function_.fact(concat->outputs[0]).shape.has_rank())
      return std::nullopt;
    const GrowingCache cache = {
        parameter, named, concat->outputs[0],
        normalize_axis(concat->operation.integer("axis", 1), fact.shape.rank())};

    const std::vector<const Node*>& readers = readers_[cache.grown];
    const auto is_allowed = [&](const Node* node) {
      return node->is_call() ? only_carries(*node, cache) : attends_over(*node, cache);
    };
    if (is_result(cache.grown) || std::ranges::none_of(readers, &Node::is_call) ||
        !std::ranges::all_of(readers, is_allowed))
      return std::nullopt;
    return cache;
  }

  bool only_carries(const Node& call, const GrowingCache& cache) const {
    for (const Arm& arm : call.arms)
      for (int32_t i = 0; i < std::ssize(arm.arguments); ++i)
        if (call.inputs[arm.arguments[i]] == cache.grown &&
            (arm.function != id_ || i != cache.parameter))
          return false;
    return !call.has_selector() || call.inputs[0] != cache.grown;
  }

  // The growing axis must be the one that counts keys.
  bool attends_over(const Node& node, const GrowingCache& cache) const {
    if (!node.is_own_kernel("FusedAttention")) return false;
    const size_t rank = function_.fact(cache.grown).shape.rank();
    const auto has_axis_at = [&](std::string_view attribute, size_t from_end) {
      const std::vector<int64_t> order = node.operation.integers(attribute);
      return order.size() == rank && rank >= from_end && order[rank - from_end] == cache.axis;
    };
    for (size_t i = 0; i < node.inputs.size(); ++i)
      if (node.inputs[i] == cache.grown && !(i == 1 && has_axis_at("key_perm", 1)) &&
          !(i == 2 && has_axis_at("value_perm", 2)))
        return false;
    return true;
  }

  bool lacks_partner(const GrowingCache& cache, const std::vector<GrowingCache>& caches) const {
    const auto grows = [&](VariableId id) {
      return std::ranges::count(caches, id, &GrowingCache::grown) > 0;
    };
    return std::ranges::any_of(readers_[cache.grown], [&](const Node* node) {
      return !node->is_call() && !(grows(node->inputs[1]) && grows(node->inputs[2]));
    });
  }

  const Function& function_;
  FunctionId id_;
  std::vector<std::vector<const Node*>> readers_;  // but for those that read only sizes
};

// A closure's arguments are not ours to add to.
bool is_called_as_closure(const Program& program, FunctionId id) {
  for (const Function& function : program.functions)
    for (const Node& node : function.nodes)
      if (node.call == CallKind::kClosure && std::ranges::count(node.arms, id, &Arm::function) > 0)
        return true;
  return false;
}

}  // namespace

std::vector<GrowingCache> growing_caches(const Program& program, FunctionId function) {
  const std::vector<Node>& nodes = program.functions[function].nodes;
  const auto attends = [](const Node& node) { return node.is_own_kernel("FusedAttention"); };
  if (function == Program::kEntry || std::ranges::none_of(nodes, attends) ||
      is_called_as_closure(program, function))
    return {};
  return CacheFinder(program.functions[function], function).find();
}

}  // namespace troupe::core
