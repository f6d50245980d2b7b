// A recurrent layer with constant weights would otherwise pack them for its products at every run.

#include "analysis/rewrites/editor.hpp"

namespace troupe::core {

bool pack_recurrent_weights(Editor& editor, const Node& node) {
  constexpr std::pair<std::string_view, int64_t> kGateCounts[] = {
      {"RNN", 1}, {"GRU", 3}, {"LSTM", 4}};
  constexpr size_t kWeightInputs[] = {1, 2};
  int64_t gates = 0;
  for (const auto& [name, count] : kGateCounts)
    if (is(&node, name)) gates = count;
  if (gates == 0 || editor.fact(node.inputs[0]).type != kFloat32) return false;
  for (const size_t input : kWeightInputs)
    if (!editor.weight(input_of(node, input))) return false;
  std::vector<VariableId> inputs = node.inputs;
  for (const size_t input : kWeightInputs)
    inputs[input] = editor.derive(Operation::own("PackGates", {{"gates", gates}}), {inputs[input]});
  const std::vector<VariableId> outputs =
      editor.add_outputs(Operation::own("Packed" + node.operation.type, node.operation.attributes,
                                        node.operation.output_count),
                         std::move(inputs));
  for (size_t i = 0; i < outputs.size(); ++i) editor.replace(node.outputs[i], outputs[i]);
  return true;
}

}  // namespace troupe::core
