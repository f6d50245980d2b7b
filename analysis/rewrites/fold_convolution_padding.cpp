// Zeros that a Pad puts around an image become the convolution's own padding.

#include <algorithm>

#include "analysis/rewrites/quantization.hpp"
#include "compute/kernels/window_rule.hpp"

namespace troupe::core {
namespace {

// The amounts before each axis and then after each, if the node only adds zeros.
std::optional<std::vector<int64_t>> zero_padding_of(const Editor& editor, const Node& pad,
                                                    double zero) {
  const Operation& operation = pad.operation;
  const VariableId value = input_of(pad, 2);
  if (operation.text("mode", "constant") != "constant" || operation.real("value", 0) != 0 ||
      (value == kOmitted ? 0 : editor.scalar(value)) != zero || input_of(pad, 3) != kOmitted)
    return std::nullopt;
  return editor.listed(pad, "pads", 1);
}

}  // namespace

bool fold_convolution_padding(Editor& editor, const Node& node) {
  if (!is(&node, "Conv") || node.operation.text("auto_pad", "NOTSET").starts_with("SAME"))
    return false;
  const std::optional<ScaledBytes> bytes = dequantized_from(editor, node.inputs[0]);
  const Node* pad = editor.producer(bytes ? bytes->bytes : node.inputs[0], "Pad");
  const SymbolicShape& x = editor.fact(node.inputs[0]).shape;
  if (pad == nullptr || !x.has_rank()) return false;
  const auto amounts = zero_padding_of(editor, *pad, bytes ? bytes->zero : 0);
  if (!amounts || std::ssize(*amounts) != 2 * x.rank()) return false;

  std::vector<int64_t> pads = node.operation.integers("pads");
  if (node.operation.text("auto_pad", "") == "VALID") pads.clear();
  pads.resize(2 * (x.rank() - 2));
  auto next = pads.begin();
  for (int64_t i = 0; i < 2 * x.rank(); ++i) {
    const bool is_spatial = i % x.rank() >= 2;
    const int64_t most = is_spatial ? WindowRule::kLargestAttribute - *next : 0;
    if ((*amounts)[i] < 0 || (*amounts)[i] > most) return false;
    if (is_spatial) *next++ += (*amounts)[i];
  }
  Operation padded = node.operation;
  padded.attributes.erase("auto_pad");
  padded.attributes["pads"] = pads;
  std::vector<VariableId> inputs = node.inputs;
  inputs[0] = bytes ? bytes->dequantize(editor, pad->inputs[0]) : pad->inputs[0];
  editor.replace(node.outputs[0], editor.add(padded, inputs));
  return true;
}

}  // namespace troupe::core
