#include "formats/onnx/lower.hpp"

#include <unordered_set>

#include "formats/onnx/call_trail.hpp"
#include "formats/onnx/control_flow.hpp"
#include "formats/onnx/node_order.hpp"
#include "formats/onnx/parts.hpp"
#include "formats/onnx/scope.hpp"
#include "graph/attribute_names.hpp"

namespace troupe::core::onnx {
namespace {

// Before this, every initializer had to be listed among the inputs.
constexpr int64_t kFirstIrWithInputDefaults = 4;

std::unordered_map<std::string_view, Tensor> initializers_by_name(const Graph& graph) {
  std::unordered_map<std::string_view, Tensor> initializers(graph.initializers.size());
  for (const auto& [name, value] : graph.initializers)
    if (!initializers.emplace(name, value).second)
      throw ModelError("\"{}\" is defined twice", name);
  return initializers;
}

class Lowering {
 public:
  explicit Lowering(const Model& model) : model_(model), functions_(model) {}

  Program run() && {
    try {
      lower_entry();
      while (const std::optional<Instance> instance = functions_.take_pending())
        lower_instance(*instance);
    } catch (const Error& error) {
      throw trail_.locate(error);
    }
    return std::move(program_);
  }

 private:
  void lower_entry() {
    const Graph& graph = model_.graph;
    FunctionBuilder entry(program_, FunctionBuilder::reserve(program_), "the main graph");
    trail_.move_to({entry.name()});
    Scope scope(model_, nullptr);
    auto weights = initializers_by_name(graph);
    Operands parameters;
    for (const auto& [name, type] : graph.inputs) {
      if (model_.ir_version < kFirstIrWithInputDefaults && weights.contains(name)) continue;
      const auto fallback = weights.extract(name);
      program_.inputs.push_back({name, type, fallback ? fallback.mapped() : Tensor()});
      scope.define(name, parameters.emplace_back(entry.define(name)));
    }
    for (const Initializer& initializer : graph.initializers)
      if (weights.contains(initializer.name)) define_weight(initializer, scope);
    for (const auto& [name, type] : graph.outputs) program_.outputs.push_back({name, type});

    expect_outputs(graph);
    entry.finish(parameters, add_nodes(graph, entry, scope));
    for (size_t i = 0; i < parameters.size(); ++i)
      program_.functions[Program::kEntry].variables[i].fact = program_.inputs[i].declared;
  }

  void lower_instance(const Instance& instance) {
    const Function& definition = *instance.definition;
    FunctionBuilder function(program_, instance.id, scope_of(definition));
    trail_.move_to({function.name(), instance.first_call});
    Scope scope(model_, &instance);
    Operands parameters;
    for (const ValueInfo& input : definition.body.inputs) {
      parameters.push_back(function.define(input.name, instance.omitted[parameters.size()]));
      scope.define(input.name, parameters.back());
    }
    for (const Initializer& initializer : definition.body.initializers)
      define_weight(initializer, scope);
    expect_outputs(definition.body);
    function.finish(parameters, add_nodes(definition.body, function, scope));
  }

  Operands add_subgraph(const Graph& graph, FunctionBuilder& function, Scope scope,
                        const Operands& arguments) {
    const CallTrail::Place caller = trail_.here();
    const auto weights = initializers_by_name(graph);
    size_t taken = 0;
    for (const ValueInfo& input : graph.inputs)
      if (!weights.contains(input.name) && ++taken <= arguments.size())
        scope.define(input.name, arguments[taken - 1]);
    if (taken != arguments.size())
      throw ModelError("graph \"{}\" must take {} inputs, and takes {}", graph.name,
                       arguments.size(), taken);

    trail_.move_to({function.name(), trail_.record_call()});
    for (const Initializer& initializer : graph.initializers) define_weight(initializer, scope);
    Operands results = add_nodes(graph, function, scope);
    trail_.move_to(caller);
    return results;
  }

  // Gives the graph's outputs.
  Operands add_nodes(const Graph& graph, FunctionBuilder& function, Scope& scope) {
    const NestingLevel level(depth_);
    const bool is_copy = !lowered_.insert(&graph).second;
    if (is_copy)
      copied_.spend(graph.inputs.size() + graph.initializers.size() + graph.outputs.size());
    for (const Node* node : order_.sorted(graph)) {
      trail_.move_to(node);
      if (is_copy) copied_.spend(parts_of(*node));
      const Operands outputs = add_node(*node, function, scope);
      for (size_t i = 0; i < node->outputs.size(); ++i) {
        if (node->outputs[i].empty()) continue;
        if (i >= outputs.size())
          throw ModelError("it returns {} values, but {} are taken", outputs.size(), i + 1);
        scope.define(node->outputs[i], outputs[i]);
      }
    }
    trail_.move_to(nullptr);

    Operands results;
    for (const ValueInfo& output : graph.outputs)
      if (!results.emplace_back(scope.find(output.name)))
        throw ModelError("output {} has no value", results.size() - 1);
    return results;
  }

  Operands add_node(const Node& node, FunctionBuilder& function, const Scope& scope) {
    Operands inputs;
    inputs.reserve(node.inputs.size());
    for (const std::string& name : node.inputs) inputs.push_back(scope.find(name));
    if (!node.domain.empty())
      if (const Function* callee =
              functions_.find(qualified_name(node.domain, node.type, node.overload)))
        return add_local_call(node, *callee, function, scope, std::move(inputs));

    Origin origin{name_of(node), scope.operation_of(node, copied_), node.outputs};
    Operation& operation = origin.operation;
    expect_known_attributes(operation);
    if (const ControlLowering lower_control = control_lowering_of(operation))
      return lower_control({function, origin, inputs,
                            [&](std::string_view name) { return body_of(node, name, scope); }});
    if (operation.is("Constant")) return {constant_of(node, origin, scope)};
    if (operation.is("Identity")) {
      if (inputs.size() != 1 || !inputs[0]) throw ModelError("it takes one input");
      return inputs;
    }
    // The arguments and results of function values count by position, so these are not trimmed.
    if (operation.is_own("Call")) {
      if (inputs.empty() || !inputs[0]) throw ModelError("its first input must be a function");
      return function.add_node(std::move(origin), std::move(inputs), CallKind::kClosure);
    }
    if (operation.is_own("Partial")) {
      if (operation.has("function")) number_function(operation, inputs.size());
      return function.add_node(std::move(origin), std::move(inputs));
    }
    while (!inputs.empty() && !inputs.back()) inputs.pop_back();
    while (operation.output_count > 0 && node.outputs[operation.output_count - 1].empty())
      --operation.output_count;
    return function.add_node(std::move(origin), std::move(inputs));
  }

  Operands add_local_call(const Node& node, const Function& callee, FunctionBuilder& function,
                          const Scope& scope, Operands arguments) {
    const size_t parameter_count = callee.body.inputs.size();
    const size_t result_count = callee.body.outputs.size();
    expect_room(callee, arguments.size());
    if (result_count == 0) throw ModelError("{} is empty: it has no outputs", scope_of(callee));
    if (node.outputs.size() > result_count)
      throw ModelError("{} returns {} values, and the call takes {}", scope_of(callee),
                       result_count, node.outputs.size());
    copied_.spend(parameter_count - arguments.size() + result_count - node.outputs.size());

    arguments.resize(parameter_count);
    Instance instance{&callee, scope.attributes_of(node), {}, trail_.record_call()};
    for (const Operand& argument : arguments) instance.omitted.push_back(!is_given(argument));
    const FunctionId id = functions_.instantiate(std::move(instance), program_);
    const Operation operation{.type = node.type, .domain = node.domain, .version = 1};
    return function.add_call({name_of(node), operation, node.outputs}, nullptr,
                             {{id, std::move(arguments)}}, result_count);
  }

  // Replaces the name in a Partial by the function's number.
  void number_function(Operation& partial, size_t bound) {
    const std::string name = partial.text("function");
    const Function* callee = functions_.find(name);
    if (callee == nullptr) throw ModelError("function \"{}\" is undefined", name);
    expect_room(*callee, bound);
    copied_.spend(callee->body.inputs.size() - bound);
    const std::vector<bool> none_omitted(callee->body.inputs.size());
    const int64_t id =
        functions_.instantiate({callee, {}, none_omitted, trail_.record_call()}, program_);
    partial.attributes["function"] = id;
  }

  Body body_of(const Node& node, std::string_view attribute, const Scope& scope) {
    const Bindings attributes = scope.attributes_of(node);
    const auto found = attributes.find(attribute);
    const auto* subgraph =
        found == attributes.end() ? nullptr : std::get_if<Subgraph>(found->second);
    if (subgraph == nullptr) throw ModelError("attribute \"{}\" must be a graph", attribute);
    // A graph that was passed to this function was written elsewhere, and cannot see its names.
    const bool is_passed = found->second != &node.attributes.find(attribute)->second;
    const Graph& graph = **subgraph;
    return {graph, [this, &graph, &scope, is_passed](FunctionBuilder& function,
                                                     const Operands& arguments) {
              return add_subgraph(graph, function,
                                  is_passed ? Scope(model_, nullptr) : scope.inner(), arguments);
            }};
  }

  Operand constant_of(const Node& node, const Origin& origin, const Scope& scope) {
    const Tensor value = constant_value(origin.operation);
    const std::string& name = node.outputs.empty() ? origin.name : node.outputs[0];
    // Only a tensor is the same constant under whatever name it is referred to.
    if (!origin.operation.has("value")) return constant_operand(name, Weight::of(value));
    return constant_operand(name, weight_of(scope.attributes_of(node).at("value"), value));
  }

  void define_weight(const Initializer& initializer, Scope& scope) {
    scope.define(initializer.name,
                 constant_operand(initializer.name, weight_of(&initializer, initializer.value)));
  }

  // Every copy of a function shares the weights that are written in it.
  std::shared_ptr<const Weight> weight_of(const void* written, const Tensor& value) {
    std::shared_ptr<const Weight>& weight = weights_[written];
    if (!weight) weight = Weight::of(value);
    return weight;
  }

  static std::string scope_of(const Function& function) {
    return fmt::format("function \"{}\"", shortened(qualified_name(function.domain, function.name,
                                                                   function.overload)));
  }

  static void expect_room(const Function& callee, size_t argument_count) {
    if (argument_count > callee.body.inputs.size())
      throw ModelError("{} takes {} arguments, and is given {}", scope_of(callee),
                       callee.body.inputs.size(), argument_count);
  }

  static void expect_outputs(const Graph& graph) {
    if (graph.outputs.empty()) throw ModelError("it is empty: it has no outputs");
    if (!graph.nodes.empty()) return;
    std::unordered_set<std::string_view> names;
    for (const ValueInfo& input : graph.inputs) names.insert(input.name);
    for (const Initializer& initializer : graph.initializers) names.insert(initializer.name);
    for (const ValueInfo& output : graph.outputs)
      if (!names.contains(output.name))
        throw ModelError("it is empty: it has no nodes, so its output \"{}\" is undefined",
                         output.name);
  }

  const Model& model_;
  Program program_;
  LocalFunctions functions_;
  NodeOrder order_;
  CallTrail trail_;
  std::unordered_map<const void*, std::shared_ptr<const Weight>> weights_;
  std::unordered_set<const Graph*> lowered_;
  Allowance copied_{kMaxCopiedParts,
                    "nodes, names and attribute values in copies of its functions"};
  int depth_ = 0;
};

}  // namespace

Program lower(const Model& model) {
  return Lowering(model).run();
}

}  // namespace troupe::core::onnx
