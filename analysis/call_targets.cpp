#include "analysis/call_targets.hpp"

#include <algorithm>
#include <numeric>
#include <set>

#include "analysis/local_symbols.hpp"
#include "base/error.hpp"
#include "graph/selector.hpp"

namespace troupe::core {

std::optional<FunctionId> function_named_by(const Node& node) {
  if (!node.operation.is_own("Partial") || !node.operation.has("function")) return std::nullopt;
  return node.operation.integer("function");
}

CallTargets::CallTargets(const Program& program) : program_(program) {
  std::set<FunctionId> named;
  for (const Function& function : program.functions)
    for (const Node& node : function.nodes)
      if (const auto id = function_named_by(node)) named.insert(*id);
  made_into_values_.assign(named.begin(), named.end());
}

CallTargets::Found CallTargets::find(const Node& node, const Facts& variables) const {
  Found found{node.call};
  const Fact& selector = fact_of(variables, node.has_selector() ? node.inputs.at(0) : kOmitted);
  if (node.call == CallKind::kClosure) {
    if (selector.kind != FactKind::kClosure && selector.kind != FactKind::kAny)
      return {.malformed = fmt::format("it calls {}, which is not a function", selector)};
    std::vector<int32_t> positions(node.inputs.size() - 1);
    std::iota(positions.begin(), positions.end(), 1);
    for (ClosureFact& closure : candidates(selector, positions.size())) {
      const auto captures = static_cast<int32_t>(closure.captures.size());
      found.targets.push_back(
          {{closure.function, positions, closure.function, captures}, std::move(closure.captures)});
    }
  } else if (const auto only = node.call == CallKind::kDirect
                                   ? 0
                                   : known_arm(node.call, selector, node.arms.size())) {
    found = {CallKind::kDirect, {{node.arms[*only]}}};
  } else {
    for (const Arm& arm : node.arms) found.targets.push_back({arm});
  }

  std::optional<std::string> mismatch;
  for (CallTarget& target : found.targets) {
    for (int32_t position : target.arm.arguments)
      target.arguments.push_back(fact_of(variables, node.inputs[position]));
    for (Fact& argument : target.arguments) argument = without_local_symbols(argument);
    if (!mismatch) mismatch = arity_mismatch(node, target);
  }
  std::erase_if(found.targets,
                [&](const CallTarget& target) { return arity_mismatch(node, target).has_value(); });
  // The set that a closure may be can hold functions that never get here, so one fit is enough.
  if (found.targets.empty() || (mismatch && node.call != CallKind::kClosure))
    found.malformed = mismatch.value_or("no function takes these arguments");
  return found;
}

std::vector<ClosureFact> CallTargets::candidates(const Fact& callee, size_t argument_count) const {
  if (callee.closures) return *callee.closures;
  std::vector<ClosureFact> all;
  for (FunctionId id : made_into_values_)
    if (const size_t parameters = program_.functions[id].parameter_count;
        parameters >= argument_count)
      all.push_back({id, Facts(parameters - argument_count, Fact::any())});
  return all;
}

std::optional<std::string> CallTargets::arity_mismatch(const Node& node,
                                                       const CallTarget& target) const {
  const Function& callee = program_.functions[target.arm.function];
  if (std::ssize(target.arguments) != callee.parameter_count)
    return fmt::format("{} takes {} arguments, and is given {}", callee.name,
                       callee.parameter_count, target.arguments.size());
  if (node.outputs.size() != callee.results.size())
    return fmt::format("{} returns {} values, and the call takes {}", callee.name,
                       callee.results.size(), node.outputs.size());
  return std::nullopt;
}

}  // namespace troupe::core
