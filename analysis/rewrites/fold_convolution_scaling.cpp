// A BatchNormalization after a convolution, or a product or sum with a constant for each channel,
// goes into the filters and the bias.

#include <algorithm>
#include <cmath>

#include "analysis/rewrites/patterns.hpp"
#include "base/numbers.hpp"

namespace troupe::core {
namespace {

using ChannelValues = std::vector<double>;

// y = x * factors + shifts
struct ChannelScaling {
  ChannelValues factors;
  ChannelValues shifts;
};

// Of a constant with one value, or with one for each channel.
std::optional<ChannelValues> channel_values(const Fact& fact, int64_t channels) {
  if (!fact.value || (fact.value.size() != 1 && fact.value.size() != channels)) return std::nullopt;
  ChannelValues values = to_numbers(fact.value.aligned());
  values.resize(channels, values[0]);
  return values;
}

std::optional<ChannelScaling> scaling_of_batch_norm(const Editor& editor, const Node& node,
                                                    int64_t channels) {
  const Operation& operation = node.operation;
  if (node.outputs.size() > 1 || operation.flag("training_mode") ||
      !operation.flag("spatial", true))
    return std::nullopt;
  const auto input = [&](int i) { return channel_values(editor.fact(node.inputs[i]), channels); };
  auto factors = input(1);
  auto shifts = input(2);
  const auto means = input(3);
  const auto variances = input(4);
  if (!factors || !shifts || !means || !variances) return std::nullopt;
  for (int64_t i = 0; i < channels; ++i) {
    (*factors)[i] /= std::sqrt((*variances)[i] + operation.real("epsilon", 1e-5F));
    (*shifts)[i] -= (*means)[i] * (*factors)[i];
  }
  return ChannelScaling{*factors, *shifts};
}

// What the node does to its input number `side`, an image of this rank.
std::optional<ChannelScaling> scaling_by(const Editor& editor, const Node& node, size_t side,
                                         int64_t rank, int64_t channels) {
  if (is(&node, "BatchNormalization"))
    return side == 0 ? scaling_of_batch_norm(editor, node, channels) : std::nullopt;
  const Fact& other = editor.fact(node.inputs[1 - side]);
  const auto values = channel_values(other, channels);
  if (!values || other.value.rank() > rank || broadcasts_from_axis(node)) return std::nullopt;
  const bool runs_along_channels =
      other.value.rank() >= rank - 1 && other.value.dim(1 - rank) == channels;
  if (other.value.size() > 1 && !runs_along_channels) return std::nullopt;
  if (is(&node, "Mul")) return ChannelScaling{*values, ChannelValues(channels, 0)};
  return ChannelScaling{ChannelValues(channels, 1), *values};
}

Tensor channel_tensor(const Shape& shape, const ChannelValues& values) {
  return Tensor::of(shape, std::vector<float>(values.begin(), values.end()));
}

bool fold_scaling_of_side(Editor& editor, const Node& node, size_t side) {
  const Node* convolution = editor.producer(node.inputs[side]);
  const bool is_transposed =
      is(convolution, "ConvTranspose") && convolution->operation.integer("group", 1) == 1;
  if ((!is_transposed && !is(convolution, "Conv")) || !editor.only_reader(node.inputs[side]))
    return false;
  VariableId filters = convolution->inputs[1];
  const auto weight = editor.weight(filters);
  if (!weight || weight->type != kFloat32 || weight->byte_size() == 0) return false;
  const int64_t axis = is_transposed ? 1 : 0;
  const int64_t channels = weight->shape[axis];
  const VariableId old_bias = input_of(*convolution, 2);
  auto bias = old_bias == kOmitted ? ChannelValues(channels, 0)
                                   : channel_values(editor.fact(old_bias), channels);
  const auto scaling = scaling_by(editor, node, side, weight->shape.rank(), channels);
  // An infinite factor would turn zero weights into NaN.
  if (!bias || !scaling ||
      !std::ranges::all_of(scaling->factors, [](float factor) { return std::isfinite(factor); }))
    return false;

  for (int64_t i = 0; i < channels; ++i)
    (*bias)[i] = (*bias)[i] * scaling->factors[i] + scaling->shifts[i];
  if (!is(&node, "Add")) {
    Shape shape = weight->shape;
    for (int64_t i = 0; i < shape.rank(); ++i) shape[i] = i == axis ? channels : 1;
    filters =
        editor.derive({"Mul"}, {filters, editor.constant(channel_tensor(shape, scaling->factors))});
  }
  const VariableId new_bias = editor.constant(channel_tensor({channels}, *bias));
  editor.replace(node.outputs[0],
                 editor.add(convolution->operation, {convolution->inputs[0], filters, new_bias}));
  return true;
}

}  // namespace

bool fold_convolution_scaling(Editor& editor, const Node& node) {
  if (!is(&node, "BatchNormalization") && !is(&node, "Mul") && !is(&node, "Add")) return false;
  return fold_scaling_of_side(editor, node, 0) || fold_scaling_of_side(editor, node, 1);
}

}  // namespace troupe::core
