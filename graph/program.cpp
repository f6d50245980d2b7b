#include "graph/program.hpp"

#include <numeric>

#include "base/error.hpp"

namespace troupe::core {
namespace {

std::string list_variables(const Function& function, const std::vector<VariableId>& ids) {
  std::string text;
  for (VariableId id : ids) {
    if (!text.empty()) text += ", ";
    text += id == kOmitted ? "_" : function.variables[id].name;
  }
  return text;
}

std::string list_node(const Function& function, const Node& node) {
  std::string text = fmt::format("  {} = {}({})", list_variables(function, node.outputs),
                                 node.operation, list_variables(function, node.inputs));
  for (const Arm& arm : node.arms) {
    std::vector<VariableId> arguments;
    arguments.reserve(arm.arguments.size());
    for (int32_t position : arm.arguments) arguments.push_back(node.inputs[position]);
    text += fmt::format(" -> #{}({})", arm.function, list_variables(function, arguments));
  }
  for (VariableId output : node.outputs) text += fmt::format(" : {}", function.fact(output));
  return text + "\n";
}

}  // namespace

std::shared_ptr<const Weight> Weight::of(const Tensor& tensor) {
  return std::make_shared<const Weight>(Weight{tensor.type(), tensor.shape(), tensor});
}

VariableId Function::add_variable(std::string variable_name, Fact fact) {
  variables.push_back({std::move(variable_name), std::move(fact)});
  return static_cast<VariableId>(variables.size() - 1);
}

VariableId Function::add_constant(std::string constant_name, std::shared_ptr<const Weight> weight) {
  const VariableId id =
      add_variable(std::move(constant_name),
                   {.type = weight->type, .shape = weight->shape, .value = weight->stored});
  variables[id].weight = std::move(weight);
  return id;
}

const Fact& Function::fact(VariableId id) const {
  static const Fact none = Fact::none();
  return id == kOmitted ? none : variables[id].fact;
}

bool Function::ends_in_tail_call() const {
  return !nodes.empty() && nodes.back().is_call() && nodes.back().outputs == results;
}

std::string to_string(const Node& node) {
  // A troupe.Fail speaks for the node that it replaces.
  const std::string name = node.operation.is_own("Fail") ? node.operation.text("operator", "Fail")
                                                         : to_string(node.operation);
  return fmt::format("node \"{}\" ({})", node.name, name);
}

std::string to_string(const Program& program) {
  std::string text;
  for (size_t id = 0; id < program.functions.size(); ++id) {
    const Function& function = program.functions[id];
    std::vector<VariableId> parameters(function.parameter_count);
    std::iota(parameters.begin(), parameters.end(), 0);
    text += fmt::format("#{} {} ({})\n", id, function.name, list_variables(function, parameters));
    for (const Node& node : function.nodes) text += list_node(function, node);
    text += fmt::format("  return {}\n", list_variables(function, function.results));
  }
  return text;
}

}  // namespace troupe::core
