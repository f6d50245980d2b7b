#include "tests/support/evaluator.hpp"

#include <algorithm>
#include <set>

#include "base/numbers.hpp"
#include "compute/kernel.hpp"
#include "tests/support/plain_loops.hpp"

namespace troupe::core {
namespace {

// One run of a graph or of a function's body.
struct PlainScope {
  const onnx::Graph& graph;
  PlainScope* outer;
  const onnx::Attributes& bound;
  const onnx::Opsets& opsets;
  std::map<std::string, Value> values;
  std::map<std::string, const onnx::Node*> makers;
  std::set<const onnx::Node*> started;
};

Tensor plain_constant(const Operation& operation) {
  if (operation.has("value_int")) return Tensor::scalar(operation.integer("value_int"));
  if (operation.has("value_ints")) return Tensor::list(operation.integers("value_ints"));
  if (operation.has("value_float")) return Tensor::scalar(operation.real("value_float"));
  if (operation.has("value_floats")) return Tensor::list(operation.reals("value_floats"));
  if (operation.has("value_string")) return Tensor::scalar(operation.text("value_string"));
  if (operation.has("value_strings")) return Tensor::list(operation.texts("value_strings"));
  return operation.tensor(operation.has("value") ? "value" : "sparse_value").aligned();
}

class PlainEvaluator {
 public:
  PlainEvaluator(const onnx::Model& model, const KernelObserver& observer)
      : model_(model), observer_(observer) {}

  Values run_graph(PlainScope scope, const Values& arguments) {
    const onnx::Graph& graph = scope.graph;
    for (const auto& [name, value] : graph.initializers) scope.values[name] = value.aligned();
    size_t given = 0;
    for (const onnx::ValueInfo& input : graph.inputs)
      if (!scope.values.contains(input.name))
        scope.values[input.name] = given < arguments.size() ? arguments[given++] : Value();
    if (given < arguments.size()) throw ModelError("too many arguments");

    for (const onnx::Node& node : graph.nodes)
      for (const std::string& output : node.outputs) scope.makers[output] = &node;
    for (const onnx::Node& node : graph.nodes) run_node(node, scope);
    Values results;
    results.reserve(graph.outputs.size());
    for (const onnx::ValueInfo& output : graph.outputs) results.push_back(find(output.name, scope));
    return results;
  }

 private:
  // Nodes may be out of order, so one runs early if its output is needed.
  Value find(const std::string& name, PlainScope& scope) {
    if (name.empty()) return {};
    if (scope.makers.contains(name)) run_node(*scope.makers[name], scope);
    if (scope.values.contains(name)) return scope.values[name];
    if (scope.outer == nullptr) throw ModelError("\"{}\" is not defined", name);
    return find(name, *scope.outer);
  }

  void run_node(const onnx::Node& node, PlainScope& scope) {
    if (!scope.started.insert(&node).second) return;
    Values inputs;
    inputs.reserve(node.inputs.size());
    for (const std::string& name : node.inputs) inputs.push_back(find(name, scope));
    const Values outputs = apply(node, std::move(inputs), scope);
    for (size_t i = 0; i < node.outputs.size(); ++i)
      if (!node.outputs[i].empty()) scope.values[node.outputs[i]] = outputs.at(i);
  }

  static onnx::Attributes resolve(const onnx::Node& node, const PlainScope& scope) {
    onnx::Attributes attributes;
    for (const auto& [name, value] : node.attributes) {
      const auto* reference = std::get_if<onnx::Reference>(&value);
      if (reference == nullptr)
        attributes[name] = value;
      else if (scope.bound.contains(reference->name))
        attributes[name] = scope.bound.at(reference->name);
    }
    return attributes;
  }

  Operation operation_of(const onnx::Node& node, const PlainScope& scope) const {
    Operation operation{.type = node.type, .domain = node.domain, .version = 1};
    for (const onnx::Opsets* opsets : {&model_.opsets, &scope.opsets})
      if (opsets->contains(node.domain)) operation.version = opsets->at(node.domain);
    operation.output_count = std::ssize(node.outputs);
    while (operation.output_count > 0 && node.outputs[operation.output_count - 1].empty())
      --operation.output_count;
    for (const auto& [name, value] : resolve(node, scope)) {
      if (const auto* plain = std::get_if<Attribute>(&value)) operation.attributes[name] = *plain;
      if (const auto* type = std::get_if<Fact>(&value))
        operation.attributes[name] = static_cast<int64_t>(type->type);
      if (std::holds_alternative<onnx::Subgraph>(value)) operation.attributes[name] = std::string();
    }
    return operation;
  }

  PlainBody subgraph(const onnx::Node& node, const std::string& name, PlainScope& scope) {
    const onnx::Subgraph graph = std::get<onnx::Subgraph>(resolve(node, scope).at(name));
    return {graph->inputs, graph->outputs, [this, graph, &scope](const Values& arguments) {
              return run_graph({*graph, &scope, scope.bound, scope.opsets}, arguments);
            }};
  }

  Values apply(const onnx::Node& node, Values inputs, PlainScope& scope) {
    const Operation operation = operation_of(node, scope);
    if (!node.domain.empty())
      if (const auto function = find_function(to_string(operation), node.overload))
        return call(*function, inputs, resolve(node, scope));
    if (operation.domain == kTroupeDomain && !operation.is_own("Emit"))
      return apply_own(operation, inputs);
    if (operation.is("Constant")) return {plain_constant(operation)};
    if (operation.is("Identity")) return inputs;
    if (operation.is("If")) {
      const bool condition = to_integer(inputs.at(0).tensor()) != 0;
      return subgraph(node, condition ? "then_branch" : "else_branch", scope).run({});
    }
    if (operation.is("Loop")) return plain_loop(subgraph(node, "body", scope), inputs);
    if (operation.is("Scan")) return plain_scan(subgraph(node, "body", scope), inputs, operation);
    if (operation.is("SequenceMap")) return plain_map(subgraph(node, "body", scope), inputs);

    while (!inputs.empty() && node.inputs[inputs.size() - 1].empty()) inputs.pop_back();
    Values outputs = Kernel(operation).evaluate(inputs);
    if (observer_) observer_(operation, inputs, outputs);
    return outputs;
  }

  Values apply_own(const Operation& operation, const Values& inputs) {
    if (operation.is_own("Partial") && operation.has("function")) {
      const std::string name = operation.text("function");
      const size_t colon = std::min(name.find(':'), name.size());
      const std::string overload = colon < name.size() ? name.substr(colon + 1) : "";
      return {Closure{find_function(name.substr(0, colon), overload).value(), inputs}};
    }
    if (operation.is_own("Switch")) return {inputs.at(to_integer(inputs[0].tensor()) != 0 ? 1 : 2)};
    if (operation.is_own("SwitchLayer"))
      return {inputs[1 + normalize_axis(to_integer(inputs[0].tensor()), inputs.size() - 1)]};

    Closure closure = inputs.at(0).closure();
    closure.captures.insert(closure.captures.end(), inputs.begin() + 1, inputs.end());
    if (operation.is_own("Partial")) return {closure};
    if (operation.is_own("Call")) return call(closure.function, closure.captures, {});
    throw ModelError("operator {} is not supported", operation);
  }

  std::optional<int32_t> find_function(const std::string& name, const std::string& overload) const {
    for (int32_t index = 0; const onnx::Function& function : model_.functions) {
      if (fmt::format("{}.{}", function.domain, function.name) == name &&
          function.overload == overload)
        return index;
      ++index;
    }
    return std::nullopt;
  }

  Values call(int32_t index, const Values& arguments, onnx::Attributes attributes) {
    const onnx::Function& function = model_.functions[index];
    attributes.insert(function.defaults.begin(), function.defaults.end());
    return run_graph({function.body, nullptr, attributes, function.opsets}, arguments);
  }

  const onnx::Model& model_;
  const KernelObserver& observer_;
};

}  // namespace

std::vector<Value> evaluate_plainly(const onnx::Model& model, const std::vector<Value>& inputs,
                                    const KernelObserver& observer) {
  return PlainEvaluator(model, observer)
      .run_graph({model.graph, nullptr, {}, model.opsets}, inputs);
}

}  // namespace troupe::core
