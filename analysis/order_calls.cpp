#include <algorithm>
#include <numeric>

#include "analysis/passes.hpp"

namespace troupe::core {
namespace {

// Whether a node reads one of the results, as an Emit may. The call that makes them is then no
// tail.
bool reads_own_results(const Function& function) {
  std::vector<bool> is_result(function.variables.size());
  for (VariableId id : function.results)
    if (id != kOmitted) is_result[id] = true;
  for (const Node& node : function.nodes)
    for (VariableId id : node.inputs)
      if (id != kOmitted && is_result[id]) return true;
  return false;
}

// Nodes run in waves: the kernels that need no call, the calls that need only those, and so on.
void order_calls_in(Function& function) {
  const bool may_have_tail = !reads_own_results(function);
  std::vector<int32_t> ready_in(function.variables.size(), 0);
  std::vector<int32_t> waves;
  for (const Node& node : function.nodes) {
    int32_t wave = 0;
    for (VariableId id : node.inputs)
      if (id != kOmitted) wave = std::max(wave, ready_in[id]);
    for (VariableId id : node.outputs) ready_in[id] = node.is_call() ? wave + 2 : wave;
    const bool is_tail = may_have_tail && node.is_call() && node.outputs == function.results;
    waves.push_back(is_tail ? INT32_MAX : node.is_call() ? wave + 1 : wave);
  }
  std::vector<size_t> order(waves.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](size_t position) { return waves[position]; });
  std::vector<Node> nodes;
  nodes.reserve(order.size());
  for (size_t position : order) nodes.push_back(std::move(function.nodes[position]));
  function.nodes = std::move(nodes);
}

}  // namespace

void order_calls(Program& program) {
  for (Function& function : program.functions)
    if (std::ranges::any_of(function.nodes, &Node::is_call)) order_calls_in(function);
}

}  // namespace troupe::core
