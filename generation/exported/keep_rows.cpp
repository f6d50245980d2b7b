#include "generation/exported/keep_rows.hpp"

#include <algorithm>
#include <map>

#include "analysis/independent_rows.hpp"
#include "compute/op_table.hpp"
#include "graph/step_form.hpp"

namespace troupe::core {
namespace {

// A node that is told the number of rows would go on making that many.
bool may_take_fewer_rows(const Function& step, const Node& node) {
  const auto has_plain_rows = [&](VariableId id) {
    const Fact& fact = step.fact(id);
    const std::optional<int64_t> axis = row_axis(fact, {kRowsSymbol});
    if (!axis) return fact.is_none() || step.is_constant(id);
    return fact.shape[*axis].symbol_name().has_value();
  };
  return !has_trait(node.operation, kKeepsState) &&
         std::ranges::all_of(node.inputs, has_plain_rows) &&
         std::ranges::all_of(node.outputs, has_plain_rows);
}

// The nodes on which nothing depends that needs all rows.
std::vector<bool> nodes_at_the_end(const Function& step) {
  std::vector<bool> needs_all_rows(step.variables.size());
  std::vector<bool> is_at_the_end(step.nodes.size());
  for (size_t position = step.nodes.size(); position-- > 0;) {
    const Node& node = step.nodes[position];
    is_at_the_end[position] =
        may_take_fewer_rows(step, node) &&
        std::ranges::none_of(node.outputs, [&](VariableId id) { return needs_all_rows[id]; });
    for (const VariableId id : node.inputs)
      if (id != kOmitted && !is_at_the_end[position]) needs_all_rows[id] = true;
  }
  return is_at_the_end;
}

}  // namespace

Function with_kept_rows_only(Function step) {
  const std::vector<bool> is_at_the_end = nodes_at_the_end(step);
  std::vector<Node> all_nodes = std::exchange(step.nodes, {});
  std::map<VariableId, VariableId> kept;
  const auto pick_rows = [&](VariableId& id, const std::string& name) {
    const std::optional<int64_t> axis = row_axis(step.fact(id), {kRowsSymbol});
    if (!axis) return;
    const auto [known, is_new] = kept.try_emplace(id);
    if (is_new) {
      known->second = step.add_variable(step.variables[id].name + "#kept");
      step.nodes.push_back(
          {name, step.name, {"Gather", {{"axis", *axis}}}, {id, kStepKeptRows}, {known->second}});
    }
    id = known->second;
  };

  for (size_t position = 0; position < all_nodes.size(); ++position) {
    Node& node = all_nodes[position];
    if (is_at_the_end[position]) {
      for (VariableId& id : node.inputs) pick_rows(id, node.name);
      for (const VariableId id : node.outputs) kept[id] = id;
    }
    step.nodes.push_back(std::move(node));
  }
  pick_rows(step.results[0], "logits");
  return step;
}

}  // namespace troupe::core
