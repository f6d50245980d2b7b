#include <algorithm>
#include <unordered_map>

#include "analysis/call_targets.hpp"
#include "analysis/passes.hpp"

namespace troupe::core {
namespace {

// A function value whose making is in plain sight.
struct VisibleClosure {
  struct Choice {
    FunctionId function;
    std::vector<VariableId> bound;
  };

  CallKind kind = CallKind::kDirect;
  VariableId selector = kOmitted;
  std::vector<Choice> choices;
};

using VisibleClosures = std::unordered_map<VariableId, VisibleClosure>;

VisibleClosure with_bound(VisibleClosure closure, const Node& node, size_t first_input) {
  for (VisibleClosure::Choice& choice : closure.choices)
    choice.bound.insert(choice.bound.end(), node.inputs.begin() + first_input, node.inputs.end());
  return closure;
}

std::optional<VisibleClosure> made_by(const Node& node, const VisibleClosures& visible) {
  if (const auto function = function_named_by(node))
    return with_bound({.choices = {{*function}}}, node, 0);
  if (node.inputs.empty()) return std::nullopt;
  if (node.operation.is_own("Partial") && visible.contains(node.inputs[0]))
    return with_bound(visible.at(node.inputs[0]), node, 1);

  const bool by_condition = node.operation.is_own("Switch") && node.inputs.size() == 3;
  const bool by_index = node.operation.is_own("SwitchLayer") && node.inputs.size() >= 2;
  if (!by_condition && !by_index) return std::nullopt;
  VisibleClosure closure{by_condition ? CallKind::kCondition : CallKind::kIndex, node.inputs[0]};
  for (size_t i = 1; i < node.inputs.size(); ++i) {
    const auto found = visible.find(node.inputs[i]);
    if (found == visible.end() || found->second.kind != CallKind::kDirect) return std::nullopt;
    closure.choices.push_back(found->second.choices[0]);
  }
  return closure;
}

void call_in_plain_sight(Node& node, const VisibleClosure& closure) {
  node.call = closure.kind;
  node.inputs.assign(node.has_selector() ? 1 : 0, closure.selector);
  for (const VisibleClosure::Choice& choice : closure.choices) {
    Arm& arm = node.arms.emplace_back(Arm{choice.function});
    for (VariableId argument : choice.bound) {
      arm.arguments.push_back(static_cast<int32_t>(node.inputs.size()));
      node.inputs.push_back(argument);
    }
  }
}

}  // namespace

void resolve_closures(Program& program) {
  for (Function& function : program.functions) {
    VisibleClosures visible;
    for (Node& node : function.nodes) {
      if (node.call == CallKind::kClosure && visible.contains(node.inputs.at(0)))
        call_in_plain_sight(node, with_bound(visible.at(node.inputs[0]), node, 1));
      else if (auto closure = made_by(node, visible); closure && node.outputs.size() == 1)
        visible.emplace(node.outputs[0], std::move(*closure));
    }
  }
}

}  // namespace troupe::core
