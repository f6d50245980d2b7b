#include "graph/function_builder.hpp"

#include <unordered_map>

#include "base/error.hpp"

namespace troupe::core {

Operand constant_operand(std::string name, std::shared_ptr<const Weight> weight) {
  return std::make_shared<const Definition>(
      Definition{std::move(name), kNoFunction, std::move(weight)});
}

Operand integer_operand(int64_t integer, const Shape& shape) {
  return constant_operand(std::to_string(integer),
                          Weight::of(Tensor::scalar(integer).reshaped(shape)));
}

bool is_given(const Operand& operand) {
  return operand && !operand->is_omitted;
}

Operands joined(Operands first, const Operands& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

FunctionId FunctionBuilder::reserve(Program& program) {
  program.functions.emplace_back();
  return static_cast<FunctionId>(program.functions.size() - 1);
}

FunctionBuilder::FunctionBuilder(Program& program, FunctionId id, std::string name)
    : program_(program), id_(id), name_(std::move(name)) {}

FunctionBuilder FunctionBuilder::another(std::string name) const {
  return {program_, reserve(program_), std::move(name)};
}

Operand FunctionBuilder::define(std::string name, bool is_omitted) {
  const auto number = static_cast<int32_t>(own_used_.size());
  own_used_.push_back(false);
  return std::make_shared<const Definition>(
      Definition{std::move(name), id_, nullptr, is_omitted, number});
}

Operands FunctionBuilder::add_node(Origin origin, Operands inputs, CallKind call,
                                   std::vector<Arm> arms) {
  note_use(inputs);
  Operands outputs;
  origin.outputs.resize(origin.operation.output_count);
  outputs.reserve(origin.outputs.size());
  for (std::string& name : origin.outputs)
    outputs.push_back(
        define(name.empty() ? fmt::format("{}#{}", origin.name, outputs.size()) : std::move(name)));
  nodes_.push_back({{.name = std::move(origin.name),
                     .scope = name_,
                     .operation = std::move(origin.operation),
                     .call = call,
                     .arms = std::move(arms)},
                    std::move(inputs),
                    outputs});
  return outputs;
}

Operand FunctionBuilder::apply(const Origin& origin, Operation operation, Operands inputs) {
  std::string output = fmt::format("{}#{}{}", origin.name, operation.type, nodes_.size());
  return add_node({origin.name, std::move(operation), {std::move(output)}}, std::move(inputs))[0];
}

Operands FunctionBuilder::add_call(Origin origin, const Operand& condition,
                                   const std::vector<Callee>& callees, size_t result_count) {
  const CallKind kind = callees.size() == 1 ? CallKind::kDirect : CallKind::kCondition;
  Operands inputs;
  if (kind == CallKind::kCondition) inputs.push_back(condition);
  std::vector<Arm> arms;
  // What both arms take is one input, so that it travels once.
  std::unordered_map<Operand, int32_t> positions;
  for (const Callee& callee : callees) {
    std::unordered_map<Operand, int32_t> shared = std::exchange(positions, {});
    Arm& arm = arms.emplace_back(Arm{callee.function, {}});
    for (const Operand& argument : callee.arguments) {
      const auto earlier = shared.extract(argument);
      arm.arguments.push_back(earlier ? earlier.mapped() : static_cast<int32_t>(inputs.size()));
      if (!earlier) inputs.push_back(argument);
      positions.emplace(argument, arm.arguments.back());
    }
  }
  origin.operation.attributes.clear();
  origin.operation.output_count = static_cast<int>(result_count);
  return add_node(std::move(origin), std::move(inputs), kind, std::move(arms));
}

void FunctionBuilder::note_use(const Operands& operands) {
  for (const Operand& operand : operands) {
    if (!operand) continue;
    if (operand->owner == id_)
      own_used_[operand->number] = true;
    else if (others_used_.insert(operand).second && !operand->weight)
      captures_.push_back(operand);
  }
}

bool FunctionBuilder::uses(const Operand& operand) const {
  return operand->owner == id_ ? own_used_[operand->number] : others_used_.contains(operand);
}

void FunctionBuilder::finish(const Operands& parameters, const Operands& results) {
  note_use(results);
  core::Function& function = program_.functions[id_];
  std::vector<std::optional<VariableId>> own_ids(own_used_.size());
  std::unordered_map<const Definition*, std::optional<VariableId>> other_ids(others_used_.size());
  const auto variable = [&](const Operand& operand) {
    if (!operand) return kOmitted;
    auto& id = operand->owner == id_ ? own_ids[operand->number] : other_ids[operand.get()];
    if (!id)
      id = operand->weight ? function.add_constant(operand->name, operand->weight)
                           : function.add_variable(operand->name);
    return *id;
  };
  const auto variables = [&](const Operands& operands) {
    std::vector<VariableId> list;
    list.reserve(operands.size());
    for (const Operand& operand : operands) list.push_back(variable(operand));
    return list;
  };

  function.name = name_;
  function.variables.reserve(own_used_.size() + others_used_.size());
  function.parameter_count = std::ssize(variables(joined(parameters, captures_)));
  function.nodes.reserve(nodes_.size());
  for (PendingNode& pending : nodes_) {
    pending.node.inputs = variables(pending.inputs);
    pending.node.outputs = variables(pending.outputs);
    function.nodes.push_back(std::move(pending.node));
  }
  function.results = variables(results);
}

}  // namespace troupe::core
