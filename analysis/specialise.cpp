#include "analysis/specialise.hpp"

#include <algorithm>
#include <unordered_map>

#include "analysis/refine_stack.hpp"

namespace troupe::core {
namespace {

class Specialiser {
 public:
  Specialiser(const Program& program, Contexts contexts)
      : program_(program), contexts_(std::move(contexts)), ids_(contexts_.size(), -1) {}

  Program run() && {
    Program result{{}, program_.inputs, program_.outputs};
    id_of(0);
    while (result.functions.size() < reached_.size())
      result.functions.push_back(build(contexts_[reached_[result.functions.size()]]));
    return result;
  }

 private:
  FunctionId id_of(ContextId context) {
    if (ids_[context] < 0) {
      ids_[context] = static_cast<FunctionId>(reached_.size());
      reached_.push_back(context);
    }
    return ids_[context];
  }

  // Equal small constants, and all uses of one large one, share a Weight.
  std::shared_ptr<const Weight> weight_of(const Tensor& tensor) {
    constexpr size_t kLargestCompared = 4096;
    std::string key;
    if (tensor.byte_size() <= kLargestCompared)
      append_key(key, tensor);
    else
      key = to_string(tensor) + std::to_string(reinterpret_cast<uintptr_t>(tensor.data()));
    std::shared_ptr<const Weight>& weight = weights_[key];
    if (!weight) weight = Weight::of(tensor);
    return weight;
  }

  Function build(Context& context) {
    const Function& source = program_.functions[context.function];
    Function function{source.name, source.parameter_count};
    for (const Variable& variable : source.variables) function.add_variable(variable.name);

    // Readers of a known value get a constant; its maker is left for pruning.
    std::vector<VariableId> read_as(source.variables.size());
    for (VariableId id = 0; id < std::ssize(read_as); ++id) {
      const Fact& fact = context.variables[id];
      read_as[id] = fact.is_none() ? kOmitted : id;
      if (fact.value)
        read_as[id] = function.add_constant(source.variables[id].name, weight_of(fact.value));
      else if (source.is_constant(id))
        function.variables[id].weight = source.variables[id].weight;
    }
    const auto reads = [&](std::vector<VariableId> ids) {
      for (VariableId& id : ids)
        if (id != kOmitted) id = read_as[id];
      return ids;
    };

    const size_t end = context.stop ? context.stop->node + 1 : source.nodes.size();
    for (size_t position = 0; position < end; ++position) {
      Node& node = function.nodes.emplace_back(source.nodes[position]);
      if (node.operation.is_own("Stack")) refine_stack(node, context.variables);
      node.inputs = reads(std::move(node.inputs));
      if (const auto call = context.calls.find(position); call != context.calls.end()) {
        node.call = call->second.kind;
        node.arms = call->second.arms;
        for (Arm& arm : node.arms) arm.function = id_of(arm.function);
      }
    }
    function.results = reads(source.results);
    for (size_t id = 0; id < source.variables.size(); ++id)
      function.variables[id].fact = std::move(context.variables[id]);
    if (context.stop) end_at_stop(function, *context.stop);
    return function;
  }

  // The results come from a node that fails, or that waits for a call that never returns. Such a
  // call stays a tail call only if it was one, so that endless recursion meets the depth limit.
  static void end_at_stop(Function& function, const Stop& stop) {
    const bool fails = stop.cause != Stop::Cause::kCalleeNeverReturns;
    if (!fails && function.ends_in_tail_call()) return;
    const Node last = function.nodes.back();
    if (fails) function.nodes.pop_back();
    for (VariableId& result : function.results)
      result = function.add_variable(last.name, Fact::never());
    const Operation failure =
        Operation::own("Fail", {{"reason", stop.reason}, {"operator", to_string(last.operation)}},
                       std::ssize(function.results));
    function.nodes.push_back({last.name, last.scope, failure,
                              fails ? std::vector<VariableId>() : last.outputs, function.results});
  }

  const Program& program_;
  Contexts contexts_;
  std::vector<FunctionId> ids_;
  std::vector<ContextId> reached_;
  std::unordered_map<std::string, std::shared_ptr<const Weight>> weights_;
};

}  // namespace

Program specialise(const Program& program, Contexts contexts) {
  return Specialiser(program, std::move(contexts)).run();
}

}  // namespace troupe::core
