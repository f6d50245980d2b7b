#include "analysis/local_symbols.hpp"
#include "analysis/passes.hpp"
#include "graph/call_graph.hpp"

namespace troupe::core {
namespace {

// A recursive function is inlined only if it is little more than its test.
constexpr size_t kLargestRecursiveInlined = 8;
constexpr int64_t kMostNodesAdded = 200'000;

class Inliner {
 public:
  explicit Inliner(const Program& program)
      : sources_(program.functions),
        call_graph_(program),
        being_copied_(sources_.size()),
        ids_(sources_.size(), -1) {
    for (const Function& function : sources_) nodes_left_ += function.nodes.size() + 1;
  }

  std::vector<Function> run() && {
    std::vector<Function> functions;
    id_of(Program::kEntry);
    while (functions.size() < called_.size())
      functions.push_back(expand(called_[functions.size()]));
    return functions;
  }

 private:
  // A function on its way into the one being built.
  struct Copy {
    FunctionId source;
    size_t instance;
    std::vector<VariableId> variables;  // in the function being built
    size_t next_node = 0;
  };

  FunctionId id_of(FunctionId source) {
    if (ids_[source] < 0) {
      ids_[source] = static_cast<FunctionId>(called_.size());
      called_.push_back(source);
    }
    return ids_[source];
  }

  bool should_inline(const Node& node) {
    if (node.call != CallKind::kDirect) return false;
    const FunctionId callee = node.arms[0].function;
    const size_t size = sources_[callee].nodes.size();
    if (being_copied_[callee] || nodes_left_ <= 0 ||
        (call_graph_.is_recursive(callee) && size > kLargestRecursiveInlined))
      return false;
    nodes_left_ -= size + 1;
    return true;
  }

  void begin_copy(FunctionId id, std::vector<VariableId> arguments) {
    const Function& source = sources_[id];
    Copy copy{id, instances_++, std::move(arguments)};
    for (size_t v = copy.variables.size(); v < source.variables.size(); ++v) {
      copy.variables.push_back(static_cast<VariableId>(function_.variables.size()));
      Variable& variable = function_.variables.emplace_back(source.variables[v]);
      if (!path_.empty()) variable.fact = with_own_local_symbols(variable.fact, copy.instance);
    }
    being_copied_[id] = true;
    path_.push_back(std::move(copy));
  }

  static std::vector<VariableId> translated(const Copy& copy, std::vector<VariableId> ids) {
    for (VariableId& id : ids)
      if (id != kOmitted) id = copy.variables[id];
    return ids;
  }

  void end_copy() {
    const FunctionId id = path_.back().source;
    const std::vector<VariableId> results = translated(path_.back(), sources_[id].results);
    being_copied_[id] = false;
    path_.pop_back();
    if (path_.empty()) {
      function_.results = results;
      return;
    }
    Copy& caller = path_.back();
    const Node& call = sources_[caller.source].nodes[caller.next_node - 1];
    for (size_t i = 0; i < results.size(); ++i) caller.variables[call.outputs[i]] = results[i];
  }

  Function expand(FunctionId root) {
    function_ = {sources_[root].name, sources_[root].parameter_count};
    begin_copy(root, {});
    while (!path_.empty()) {
      Copy& copy = path_.back();
      if (copy.next_node == sources_[copy.source].nodes.size()) {
        end_copy();
        continue;
      }
      Node node = sources_[copy.source].nodes[copy.next_node++];
      node.inputs = translated(copy, std::move(node.inputs));
      if (should_inline(node)) {
        std::vector<VariableId> arguments;
        for (int32_t position : node.arms[0].arguments) arguments.push_back(node.inputs[position]);
        begin_copy(node.arms[0].function, std::move(arguments));
        continue;
      }
      node.outputs = translated(copy, std::move(node.outputs));
      for (Arm& arm : node.arms) arm.function = id_of(arm.function);
      function_.nodes.push_back(std::move(node));
    }
    return std::move(function_);
  }

  const std::vector<Function>& sources_;
  CallGraph call_graph_;
  std::vector<bool> being_copied_;
  std::vector<FunctionId> ids_;
  std::vector<FunctionId> called_;
  int64_t nodes_left_ = kMostNodesAdded;
  size_t instances_ = 0;
  Function function_;
  std::vector<Copy> path_;
};

}  // namespace

void inline_calls(Program& program) {
  program.functions = Inliner(program).run();
}

}  // namespace troupe::core
