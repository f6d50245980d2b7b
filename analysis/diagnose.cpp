#include "analysis/diagnose.hpp"

#include <set>

#include <fmt/format.h>

#include "compute/op_table.hpp"
#include "graph/emit.hpp"

namespace troupe::core {
namespace {

struct Caller {
  ContextId context;
  size_t node;
};
using Callers = std::map<ContextId, Caller>;

[[noreturn]] void refuse(const Program& program, const Contexts& contexts, const Callers& callers,
                         ContextId id) {
  constexpr size_t kLongestChain = 12;
  const auto node_at = [&](ContextId context, size_t node) -> const Node& {
    return program.functions[contexts[context].function].nodes[node];
  };
  const Stop& stop = *contexts[id].stop;
  const Node& node = node_at(id, stop.node);
  std::string message = fmt::format("{}: {}\n  in:   {}", node, stop.reason, node.scope);
  size_t calls = 0;
  for (; id != 0; id = callers.at(id).context) {
    const Node& call = node_at(callers.at(id).context, callers.at(id).node);
    if (++calls <= kLongestChain) message += fmt::format("\n  from: {} in {}", call, call.scope);
  }
  if (calls > kLongestChain) message += fmt::format("\n  and {} more calls", calls - kLongestChain);
  throw ModelError("{}", message);
}

// Follows the calls that every request makes.
void refuse_certain_failure(const Program& program, const Contexts& contexts) {
  Callers callers;
  for (ContextId id = 0; contexts[id].stop;) {
    const Stop& stop = *contexts[id].stop;
    if (stop.cause == Stop::Cause::kFailure) refuse(program, contexts, callers, id);
    if (program.functions[contexts[id].function].nodes[stop.node].call != CallKind::kDirect) return;
    const ContextId callee = contexts[id].calls.at(stop.node).arms[0].function;
    if (!callers.try_emplace(callee, id, stop.node).second) return;
    id = callee;
  }
}

}  // namespace

std::vector<std::string> diagnose(const Program& program, const Contexts& contexts) {
  std::set<std::string> warnings;
  Callers callers;
  std::vector<ContextId> reached = {0};
  for (size_t next = 0; next < reached.size(); ++next) {
    const ContextId id = reached[next];
    const Context& context = contexts[id];
    if (context.stop && context.stop->cause == Stop::Cause::kMalformed)
      refuse(program, contexts, callers, id);
    if (context.stop && context.reentered)
      warnings.insert(program.functions[context.function].name + " can never return");
    for (const auto& [node, call] : context.calls)
      for (const Arm& arm : call.arms)
        if (callers.try_emplace(arm.function, id, node).second) reached.push_back(arm.function);
  }
  refuse_certain_failure(program, contexts);
  for (size_t i = 0; i < program.outputs.size(); ++i)
    if (contexts[0].results[i].kind == FactKind::kClosure)
      throw ModelError("output \"{}\" is a function, which cannot leave the model",
                       program.outputs[i].name);
  return {warnings.begin(), warnings.end()};
}

bool is_supported(const Node& node) {
  return node.is_call() || (is_emit(node) && node.inputs.size() == 2 && node.outputs.empty()) ||
         OpTable::all().find(node.operation) != nullptr;
}

void expect_supported_operators(const Program& program) {
  std::set<std::string> missing;
  for (const Function& function : program.functions)
    for (const Node& node : function.nodes)
      if (!is_supported(node))
        missing.insert(fmt::format("{} (opset {})", node.operation, node.operation.version));
  if (!missing.empty())
    throw ModelError("the model uses unsupported operators: {}", fmt::join(missing, ", "));
}

}  // namespace troupe::core
