// A convolution of 16-bit floats becomes one of float32, and so does all that follows it and would
// widen its inputs anyway. The network is then packed and fused as its float32 twin is.

#include <algorithm>

#include "analysis/rewrites/patterns.hpp"
#include "compute/op_table.hpp"

namespace troupe::core {
namespace {

// Only Casts with this attribute are moved. One that the model asks for has to round.
constexpr const char* kRestoresType = "restores_type";

constexpr std::string_view kTypeBlindOperators[] = {
    "Concat", "DepthToSpace", "Flatten", "Gather",  "Pad",       "Reshape",
    "Slice",  "SpaceToDepth", "Split",   "Squeeze", "Transpose", "Unsqueeze"};

VariableId wide_origin(const Editor& editor, VariableId narrow) {
  const Node* cast = editor.producer(narrow, "Cast");
  return cast != nullptr && cast->operation.has(kRestoresType) ? cast->inputs[0] : kOmitted;
}

constexpr std::string_view kSteppedOperators[] = {"Ceil",  "Floor",  "Hardmax", "Mod",
                                                  "Round", "Shrink", "Sign",    "ThresholdedRelu"};

bool adds_constant(const Editor& editor, const Node* node) {
  return (is(node, "Add") || is(node, "Sub")) &&
         (editor.weight(node->inputs[0]) || editor.weight(node->inputs[1]));
}

// Where a rounding decides more than last bits: before a step, and between two constants that may
// cancel.
bool needs_rounded(const Editor& editor, const Node& node, VariableId wide) {
  return std::ranges::count(kSteppedOperators, node.operation.type) > 0 ||
         (adds_constant(editor, &node) && adds_constant(editor, editor.producer(wide)));
}

VariableId widened(Editor& editor, const Node& reader, VariableId narrow) {
  constexpr size_t kLargestFolded = 16 << 10;
  const Operation cast = Operation::cast_to(kFloat32);
  const VariableId origin = wide_origin(editor, narrow);
  if (origin != kOmitted && !needs_rounded(editor, reader, origin)) return origin;
  const auto weight = editor.weight(narrow);
  if (!weight) return editor.add(cast, {narrow});
  // Rewrites read the values of biases and bounds.
  const bool folds = weight->stored && weight->byte_size() <= kLargestFolded;
  return folds ? fold_constants(editor, cast, {narrow})->front() : editor.derive(cast, {narrow});
}

bool is_worth_widening(const Editor& editor, const Node& node) {
  if (is(&node, "Conv") || is(&node, "ConvTranspose"))
    return editor.weight(node.inputs[1]) != nullptr;
  const auto was_wide = [&](VariableId id) { return wide_origin(editor, id) != kOmitted; };
  if (!std::ranges::any_of(node.inputs, was_wide) || has_trait(node.operation, kNeverFolded))
    return false;
  if (has_trait(node.operation, kWidens)) return true;
  const auto needs_no_cast = [&](VariableId id) {
    return was_wide(id) || editor.weight(id) || !is_narrow_float(editor.fact(id).type);
  };
  return node.operation.domain.empty() &&
         std::ranges::count(kTypeBlindOperators, node.operation.type) > 0 &&
         std::ranges::all_of(node.inputs, needs_no_cast);
}

}  // namespace

bool widen_convolutions(Editor& editor, const Node& node) {
  if (node.outputs.empty()) return false;
  const ElementType type = editor.fact(node.outputs[0]).type;
  const auto has_that_type = [&](VariableId id) { return editor.fact(id).type == type; };
  if (!is_narrow_float(type) || !std::ranges::all_of(node.outputs, has_that_type) ||
      !is_worth_widening(editor, node))
    return false;
  std::vector<VariableId> inputs = node.inputs;
  for (VariableId& id : inputs)
    if (has_that_type(id)) id = widened(editor, node, id);
  const std::vector<VariableId> outputs = editor.add_outputs(node.operation, inputs);
  // An attribute may name the type.
  if (editor.fact(outputs[0]).type != kFloat32) return false;
  const Operation narrow = {"Cast", {{"to", static_cast<int64_t>(type)}, {kRestoresType, 1}}};
  for (size_t i = 0; i < outputs.size(); ++i)
    editor.replace(node.outputs[i], editor.add(narrow, {outputs[i]}));
  return true;
}

}  // namespace troupe::core
