#include <set>

#include "api/bridge.hpp"

namespace troupe {
namespace core {

// The model so far. Function 0 is the main graph, and function k the k-th local one.
struct Draft {
  static constexpr const char* kDomain = "local";

  onnx::Model model;
  std::optional<int> opset;
  std::set<std::string> port_names;
  size_t names_made = 0;

  onnx::Graph& body(size_t index) {
    return index == 0 ? model.graph : model.functions[index - 1].body;
  }

  std::string fresh_name() {
    std::string name;
    do name = fmt::format("v{}", names_made++);
    while (port_names.contains(name));
    return name;
  }

  std::vector<std::string> add(size_t function, onnx::Node node, size_t output_count) {
    for (size_t i = 0; i < output_count; ++i) node.outputs.push_back(fresh_name());
    return body(function).nodes.emplace_back(std::move(node)).outputs;
  }

  const std::string& name_of(const Draft* owner, size_t function) const {
    if (owner != this || function == 0)
      throw troupe::Error(troupe::Error::Kind::kInput,
                          "only a function of the same program, other than main, can be called");
    return model.functions[function - 1].name;
  }
};

}  // namespace core

namespace {

core::onnx::Node own_node(const char* type, std::vector<std::string> inputs) {
  return {.type = type, .inputs = std::move(inputs), .domain = std::string(core::kTroupeDomain)};
}

std::vector<Term> prepended(const Term& first, std::vector<Term> rest) {
  rest.insert(rest.begin(), first);
  return rest;
}

void require_of_caller(bool holds, const std::string& otherwise) {
  if (!holds) throw Error(Error::Kind::kInput, otherwise);
}

}  // namespace

std::vector<std::string> FunctionBuilder::names_of(const std::vector<Term>& terms) const {
  std::vector<std::string> names;
  for (const Term& term : terms) {
    require_of_caller(term.name_.empty() || (term.draft_ == draft_ && term.function_ == index_),
                      "a term belongs to another function: pass it as an argument");
    names.push_back(term.name_);
  }
  return names;
}

std::vector<Term> FunctionBuilder::terms_named(const std::vector<std::string>& names) const {
  std::vector<Term> terms(names.size());
  for (size_t i = 0; i < names.size(); ++i) {
    terms[i].name_ = names[i];
    terms[i].draft_ = draft_;
    terms[i].function_ = index_;
  }
  return terms;
}

Term FunctionBuilder::parameter(size_t index) const {
  const std::vector<core::onnx::ValueInfo>& inputs = draft_->body(index_).inputs;
  require_of_caller(index < inputs.size(), fmt::format("there is no parameter {}", index));
  return terms_named({inputs[index].name})[0];
}

Term FunctionBuilder::constant(const Tensor& tensor) const {
  core::onnx::Node node{"Constant"};
  node.attributes["value"] = core::Attribute(core::Access::inner(tensor));
  return terms_named(draft_->add(index_, std::move(node), 1))[0];
}

Term FunctionBuilder::apply(const Operator& op, const std::vector<Term>& inputs) const {
  return apply_all(op, inputs)[0];
}

std::vector<Term> FunctionBuilder::apply_all(const Operator& op,
                                             const std::vector<Term>& inputs) const {
  const core::Operation& operation = core::Access::inner(op).operation;
  const int opset = draft_->opset.value_or(operation.version);
  require_of_caller(opset == operation.version,
                    fmt::format("{} is of opset {}, but the program is of opset {}", operation,
                                operation.version, opset));
  draft_->opset = opset;
  core::onnx::Node node{operation.type, names_of(inputs)};
  node.attributes.insert(operation.attributes.begin(), operation.attributes.end());
  return terms_named(draft_->add(index_, std::move(node), operation.output_count));
}

Term FunctionBuilder::partial(const FunctionBuilder& function,
                              const std::vector<Term>& bound) const {
  core::onnx::Node node = own_node("Partial", names_of(bound));
  node.attributes["function"] = core::Attribute(fmt::format(
      "{}.{}", core::Draft::kDomain, draft_->name_of(function.draft_.get(), function.index_)));
  return terms_named(draft_->add(index_, std::move(node), 1))[0];
}

Term FunctionBuilder::partial(const Term& function, const std::vector<Term>& bound) const {
  return terms_named(
      draft_->add(index_, own_node("Partial", names_of(prepended(function, bound))), 1))[0];
}

Term FunctionBuilder::switch_on(const Term& condition, const Term& if_true,
                                const Term& if_false) const {
  return terms_named(
      draft_->add(index_, own_node("Switch", names_of({condition, if_true, if_false})), 1))[0];
}

Term FunctionBuilder::switch_layer(const Term& index, const std::vector<Term>& functions) const {
  return terms_named(
      draft_->add(index_, own_node("SwitchLayer", names_of(prepended(index, functions))), 1))[0];
}

std::vector<Term> FunctionBuilder::call(const FunctionBuilder& function,
                                        const std::vector<Term>& arguments,
                                        size_t result_count) const {
  return terms_named(draft_->add(index_,
                                 {.type = draft_->name_of(function.draft_.get(), function.index_),
                                  .inputs = names_of(arguments),
                                  .domain = core::Draft::kDomain},
                                 result_count));
}

std::vector<Term> FunctionBuilder::call(const Term& function, const std::vector<Term>& arguments,
                                        size_t result_count) const {
  return terms_named(draft_->add(index_, own_node("Call", names_of(prepended(function, arguments))),
                                 result_count));
}

// Through Identity, since a result has a name of its own and may be a parameter or given twice.
void FunctionBuilder::returns(const std::vector<Term>& results) const {
  core::onnx::Graph& body = draft_->body(index_);
  const std::vector<std::string> names = names_of(results);
  while (index_ != 0 && body.outputs.size() < names.size())
    body.outputs.push_back({draft_->fresh_name()});
  require_of_caller(
      names.size() == body.outputs.size(),
      fmt::format("{} results are given for {} outputs", names.size(), body.outputs.size()));
  for (size_t i = 0; i < names.size(); ++i)
    body.nodes.push_back({"Identity", {names[i]}, {body.outputs[i].name}});
}

ProgramBuilder::ProgramBuilder(const std::vector<Port>& inputs,
                               const std::vector<std::string>& output_names)
    : draft_(std::make_shared<core::Draft>()) {
  core::onnx::Graph& graph = draft_->model.graph;
  draft_->model.producer_name = "troupe";
  graph.name = "main";
  for (const Port& input : inputs)
    graph.inputs.push_back({input.name, core::guarded([&] { return core::inner(input.type); })});
  for (const std::string& name : output_names) graph.outputs.push_back({name});
  for (const auto* ports : {&graph.inputs, &graph.outputs})
    for (const core::onnx::ValueInfo& port : *ports) draft_->port_names.insert(port.name);
}

FunctionBuilder ProgramBuilder::main() const {
  return {draft_, 0};
}

FunctionBuilder ProgramBuilder::function(const std::string& name, size_t parameter_count) const {
  std::vector<core::onnx::Function>& functions = draft_->model.functions;
  core::onnx::Function& function =
      functions.emplace_back(core::onnx::Function{core::Draft::kDomain, name});
  for (size_t i = 0; i < parameter_count; ++i)
    function.body.inputs.push_back({draft_->fresh_name()});
  return {draft_, functions.size()};
}

Model ProgramBuilder::build() const {
  return core::guarded([&] {
    core::onnx::Model model = draft_->model;
    model.opsets = {{"", draft_->opset.value_or(Operator::kDefaultOpset)},
                    {core::Draft::kDomain, 1},
                    {std::string(core::kTroupeDomain), 1}};
    for (core::onnx::Function& function : model.functions) function.opsets = model.opsets;
    const core::Facts outputs =
        analyse(core::LoadedModel(model).program, {.rewrites = false}).outputs;
    for (size_t i = 0; i < outputs.size(); ++i)
      model.graph.outputs[i].type = core::inner(core::outer(outputs[i]));
    return core::Access::outer(std::move(model));
  });
}

}  // namespace troupe
