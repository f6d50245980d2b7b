// An element-wise node takes in another that only it reads. Repeated, that turns chains and
// diamonds into one troupe.Map.

#include <algorithm>
#include <numeric>

#include "analysis/rewrites/quantization.hpp"
#include "compute/kernel.hpp"
#include "compute/ops/elementwise/elementwise.hpp"
#include "compute/ops/elementwise/map.hpp"

namespace troupe::core {
namespace {

// A node as steps over its inputs, and then over the constants that its attributes give.
struct ElementChain {
  std::vector<VariableId> inputs;
  std::vector<Tensor> parameters;
  std::vector<MapInstruction> steps;
};

ElementChain byte_conversion(const Node& node, const std::string& direction,
                             const ByteScale& scale) {
  const FloatRow* row = find_float_row(direction + (scale.type == kInt8 ? "Int8" : "Uint8"));
  return {{node.inputs[0]},
          {Tensor::scalar(scale.scale), Tensor::scalar(static_cast<float>(scale.zero))},
          {{row, {0, 1, 2}}}};
}

std::optional<ElementChain> as_element_chain(const Editor& editor, const Node* node) {
  if (is(node, "troupe.Map"))
    return ElementChain{node->inputs, {}, map_instructions(node->operation)};
  if (const auto scale = as_quantization(editor, node))
    return byte_conversion(*node, "Quantize", *scale);
  if (const auto scale = as_dequantization(editor, node))
    return byte_conversion(*node, "Dequantize", *scale);
  if (node == nullptr || node->is_call() || !node->operation.domain.empty() ||
      find_float_row(node->operation.type) == nullptr || node->outputs.size() != 1)
    return std::nullopt;
  const auto is_float32 = [&](VariableId id) {
    const Fact& fact = editor.fact(id);
    return fact.is_tensor() && !fact.may_be_none && fact.type == kFloat32 && fact.shape.has_rank();
  };
  if (!is_float32(node->outputs[0]) || !std::ranges::all_of(node->inputs, is_float32))
    return std::nullopt;

  const Kernel kernel(node->operation);
  const auto& op = dynamic_cast<const Elementwise&>(kernel.op());
  const FloatRow* row = op.float_row(node->inputs.size());
  if (row == nullptr) return std::nullopt;
  // Clip and PRelu ask more of their other inputs than that they broadcast.
  const SymbolicShape& first = editor.fact(node->inputs[0]).shape;
  if (is(node, "Clip") || is(node, "PRelu"))
    for (VariableId id : node->inputs)
      if (!same(broadcast(first, editor.fact(id).shape), first)) return std::nullopt;
  MapInstruction step = {row, std::vector<int64_t>(row->operands)};
  std::iota(step.operands.begin(), step.operands.end(), 0);
  return ElementChain{node->inputs, op.parameters(), {step}};
}

// A smaller tensor would be computed again for each time that it is broadcast. Bytes are cheaper to
// dequantise for each reader than floats are to store.
bool may_be_absorbed(const Editor& editor, VariableId id, const Node& reader) {
  if (!same(editor.fact(id).shape, editor.fact(reader.outputs[0]).shape)) return false;
  return as_dequantization(editor, editor.producer(id)) ||
         (!editor.is_result(id) && editor.readers(id).size() <= reader.inputs.size() &&
          std::ranges::all_of(editor.readers(id), [&](const Node* n) { return n == &reader; }));
}

// The inputs of both but the link, each once. The first may give its memory to the output.
std::vector<VariableId> chain_inputs(const Editor& editor, const ElementChain& first,
                                     const ElementChain& second, VariableId link) {
  std::vector<VariableId> inputs;
  for (const ElementChain* chain : {&first, &second})
    for (VariableId id : chain->inputs)
      if (id != link && std::ranges::count(inputs, id) == 0) inputs.push_back(id);
  std::ranges::stable_partition(inputs, [&](VariableId id) {
    return !editor.weight(id) && same(editor.fact(id).shape, editor.fact(link).shape);
  });
  return inputs;
}

// `link` is the result of `first`, and an input of `second`.
std::optional<VariableId> add_joined_chain(Editor& editor, ElementChain first, ElementChain second,
                                           VariableId link) {
  std::vector<VariableId> inputs = chain_inputs(editor, first, second, link);
  const size_t arrays = std::ranges::count_if(
      inputs, [&](VariableId id) { return !editor.fact(id).shape.element_count().is(1); });
  if (arrays > MapInstruction::kMostArrays ||
      inputs.size() + first.parameters.size() + second.parameters.size() >
          MapInstruction::kMostInputs ||
      first.steps.size() + second.steps.size() > MapInstruction::kMostSteps)
    return std::nullopt;
  for (ElementChain* chain : {&first, &second}) {
    for (const Tensor& parameter : chain->parameters) {
      inputs.push_back(editor.constant(parameter));
      chain->inputs.push_back(inputs.back());
    }
  }

  std::vector<MapInstruction> steps;
  for (const ElementChain* chain : {&first, &second}) {
    const int64_t first_result = std::ssize(inputs) + std::ssize(steps);
    const auto renumbered = [&](int64_t value) -> int64_t {
      if (value >= std::ssize(chain->inputs))
        return first_result + value - std::ssize(chain->inputs);
      if (chain->inputs[value] == link) return first_result - 1;
      return std::ranges::find(inputs, chain->inputs[value]) - inputs.begin();
    };
    for (MapInstruction step : chain->steps) {
      std::ranges::transform(step.operands, step.operands.begin(), renumbered);
      steps.push_back(std::move(step));
    }
  }
  return editor.add(map_operation(std::ssize(inputs), steps), inputs);
}

}  // namespace

bool element_chains(Editor& editor, const Node& node) {
  const std::optional<ElementChain> second = as_element_chain(editor, &node);
  // Each of its readers takes it in instead.
  if (is(&node, "DequantizeLinear") && editor.only_reader(node.outputs[0]) == nullptr) return false;
  if (!second || editor.fact(node.outputs[0]).shape.element_count().is(1)) return false;
  for (VariableId link : node.inputs) {
    if (!may_be_absorbed(editor, link, node)) continue;
    const std::optional<ElementChain> first = as_element_chain(editor, editor.producer(link));
    if (!first) continue;
    if (const auto joined = add_joined_chain(editor, *first, *second, link)) {
      editor.replace(node.outputs[0], *joined);
      return true;
    }
  }
  return false;
}

}  // namespace troupe::core
