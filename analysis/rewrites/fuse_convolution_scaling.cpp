// A packed convolution applies the BatchNormalization after it, or a product and then a sum with a
// constant for each channel. Folded into the filters, they would make noise of exact results.

#include <algorithm>
#include <cmath>

#include "analysis/rewrites/channels_last.hpp"
#include "analysis/rewrites/patterns.hpp"
#include "base/numbers.hpp"

namespace troupe::core {
namespace {

using ChannelValues = std::vector<double>;

// The inputs of a packed convolution.
enum : size_t { kBias = 2, kFactors, kShifts, kInputCount };

// Of a constant with one value, or with one for each channel.
std::optional<ChannelValues> channel_values(const Fact& fact, int64_t channels) {
  if (!fact.value || (fact.value.size() != 1 && fact.value.size() != channels)) return std::nullopt;
  ChannelValues values = to_numbers(fact.value.aligned());
  values.resize(channels, values[0]);
  return values;
}

VariableId channel_constant(Editor& editor, const ChannelValues& values) {
  return editor.constant(Tensor::list(std::vector<float>(values.begin(), values.end())));
}

bool absorb_batch_norm(Editor& editor, const Node& node, int64_t channels,
                       std::vector<VariableId>& inputs) {
  const Operation& operation = node.operation;
  if (node.outputs.size() > 1 || operation.flag("training_mode") ||
      !operation.flag("spatial", true) || inputs[kFactors] != kOmitted)
    return false;
  const auto values = [&](VariableId id) { return channel_values(editor.fact(id), channels); };
  auto bias = inputs[kBias] == kOmitted ? ChannelValues(channels) : values(inputs[kBias]);
  auto factors = values(node.inputs[1]);
  const auto shifts = values(node.inputs[2]);
  const auto means = values(node.inputs[3]);
  const auto variances = values(node.inputs[4]);
  if (!bias || !factors || !shifts || !means || !variances) return false;
  for (int64_t i = 0; i < channels; ++i) {
    (*bias)[i] -= (*means)[i];
    (*factors)[i] /= std::sqrt((*variances)[i] + operation.real("epsilon", 1e-5F));
  }
  inputs[kBias] = channel_constant(editor, *bias);
  inputs[kFactors] = channel_constant(editor, *factors);
  inputs[kShifts] = channel_constant(editor, *shifts);
  return true;
}

// For a Mul or Add whose input number `side` is the image.
bool absorb_constant(Editor& editor, const Node& node, size_t side, int64_t channels,
                     std::vector<VariableId>& inputs) {
  const int64_t rank = editor.fact(node.inputs[side]).shape.rank();
  const Fact& other = editor.fact(node.inputs[1 - side]);
  const auto values = channel_values(other, channels);
  VariableId& place = inputs[is(&node, "Mul") ? kFactors : kShifts];
  if (!values || other.value.rank() > rank || broadcasts_from_axis(node) || place != kOmitted)
    return false;
  const bool runs_along_channels =
      other.value.rank() >= rank - 1 && other.value.dim(1 - rank) == channels;
  if (other.value.size() > 1 && !runs_along_channels) return false;
  place = channel_constant(editor, *values);
  return true;
}

bool fuse_scaling_of_side(Editor& editor, const Node& node, size_t side) {
  const VariableId image = channels_last_origin(editor, node.inputs[side]);
  const Node* convolution = editor.producer(image);
  if ((!is(convolution, "troupe.PackedConv") && !is(convolution, "troupe.PackedConvTranspose")) ||
      editor.only_reader(image) == nullptr || editor.only_reader(node.inputs[side]) == nullptr)
    return false;
  std::vector<VariableId> inputs = convolution->inputs;
  inputs.resize(kInputCount, kOmitted);
  if (inputs[kShifts] != kOmitted) return false;

  const int64_t channels = editor.fact(image).shape[-1].constant();
  if (!(is(&node, "BatchNormalization") ? absorb_batch_norm(editor, node, channels, inputs)
                                        : absorb_constant(editor, node, side, channels, inputs)))
    return false;
  editor.replace(node.outputs[0], as_planar(editor, editor.add(convolution->operation, inputs)));
  return true;
}

}  // namespace

bool fuse_convolution_scaling(Editor& editor, const Node& node) {
  if (is(&node, "BatchNormalization")) return fuse_scaling_of_side(editor, node, 0);
  return (is(&node, "Mul") || is(&node, "Add")) &&
         (fuse_scaling_of_side(editor, node, 0) || fuse_scaling_of_side(editor, node, 1));
}

}  // namespace troupe::core
