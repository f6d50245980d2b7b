#include "formats/mindir/lower.hpp"

#include <fmt/format.h>

#include "formats/mindir/fixed_lists.hpp"
#include "formats/mindir/function_lowering.hpp"
#include "formats/mindir/masked_assignments.hpp"
#include "formats/onnx/call_trail.hpp"

namespace troupe::core::mindir {
namespace {

Fact declared_fact(const Type& type) {
  const Term leaf = Term::leaf(type, nullptr);
  if (leaf.kind == Kind::kFunction)
    throw ModelError("a function cannot be an input or an output of the model");
  if (leaf.is_sequence()) return Fact::sequence(leaf.element, leaf.shape, Dim::unknown());
  return {leaf.element, leaf.kind == Kind::kOpenTuple ? SymbolicShape::of_rank(1) : leaf.shape};
}

std::vector<Port> input_ports(const Graph& entry) {
  std::vector<Port> ports;
  std::set<std::string> names;
  for (const ValueInfo& input : entry.inputs) {
    const std::vector<const Type*> leaves = leaves_of(input.type);
    for (size_t i = 0; i < leaves.size(); ++i) {
      std::string name = onnx::shortened(short_name(input.name));
      if (input.type.kind == Kind::kTuple) name += fmt::format("_{}", i);
      while (!names.insert(name).second) name += fmt::format("_{}", ports.size());
      ports.push_back({name, declared_fact(*leaves[i])});
    }
  }
  return ports;
}

std::vector<Port> output_ports(const Graph& entry) {
  std::vector<Port> ports;
  for (const Type* leaf : leaves_of(entry.output.type))
    ports.push_back({fmt::format("output_{}", ports.size()), declared_fact(*leaf)});
  if (ports.empty()) throw ModelError("it is empty: it has no outputs");
  return ports;
}

Program lower_as_declared(const Model& model) {
  ModelLowering shared(model);
  const Graph& entry = model.graphs.front();
  Program& program = shared.program;
  program.inputs = input_ports(entry);
  program.outputs = output_ports(entry);
  shared.instances.find_or_add(plain_instance(entry, shared.has_updates));
  while (const std::optional<FunctionId> id = shared.instances.take_pending())
    lower_function(shared, *id);
  for (size_t i = 0; i < program.inputs.size(); ++i)
    program.functions[Program::kEntry].variables[i] = {program.inputs[i].name,
                                                       program.inputs[i].declared};
  return std::move(program);
}

}  // namespace

ModelLowering::ModelLowering(const Model& lowered) : model(lowered) {
  std::vector<std::string> unknown;
  for (const auto& [name, count] : primitive_counts(model)) {
    const PrimitiveRule* rule = PrimitiveTable::all().find(name);
    if (rule == nullptr) unknown.push_back(onnx::shortened(name));
    has_updates = has_updates || (rule != nullptr && rule->effect == Effect::kUpdates);
    has_raises = has_raises || (rule != nullptr && rule->effect == Effect::kRaises);
  }
  if (!unknown.empty())
    throw ModelError("the model uses primitives that are not supported: {}",
                     fmt::join(unknown, ", "));

  const auto define = [&](const std::string& name, Term term) {
    if (!globals.emplace(name, std::move(term)).second)
      throw ModelError("\"{}\" is defined twice", name);
  };
  for (const Graph& graph : model.graphs) define(graph.name, Term::function(graph, {}));
  for (const auto& [name, literal] : model.constants)
    define(name, Term::of(literal, onnx::shortened(name)));
  for (const auto& [name, tensor] : model.parameters)
    define(name, Term::of({Kind::kTensor, tensor}, onnx::shortened(short_name(name))));
}

Program lower(Model model) {
  restore_masked_assignments(model);
  const std::optional<Model> fixed = with_fixed_lists(model);
  if (!fixed) return lower_as_declared(model);
  try {
    return lower_as_declared(*fixed);
  } catch (const Error&) {
    return lower_as_declared(model);
  }
}

std::map<std::string, int64_t> primitive_counts(const Model& model) {
  std::map<std::string, int64_t> counts;
  for (const Graph& graph : model.graphs)
    for (const Node& node : graph.nodes)
      if (const auto found = model.primitives.find(node.callee); found != model.primitives.end())
        ++counts[found->second.type];
  return counts;
}

}  // namespace troupe::core::mindir
