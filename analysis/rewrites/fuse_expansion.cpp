// An inverted bottleneck widens its image only for a depthwise convolution to read. Where the wide
// image would leave the cache, the two convolutions take turns on bands of it.

#include "analysis/rewrites/editor.hpp"
#include "compute/kernels/expanded_convolution.hpp"
#include "compute/kernels/window_rule.hpp"

namespace troupe::core {
namespace {

// Of a packed convolution over two axes of known size.
std::optional<Window> window_of(const Editor& editor, const Node& convolution) {
  const SymbolicShape& x = editor.fact(convolution.inputs[0]).shape;
  if (!x.has_rank() || x.rank() != 4 || !x[1].is_constant() || !x[2].is_constant())
    return std::nullopt;
  const Shape filters(convolution.operation.integers("filter_shape"));
  return WindowRule(convolution.operation)
      .place(std::vector{x[1].constant(), x[2].constant()}, spatial_sizes(filters));
}

}  // namespace

bool fuse_expansion(Editor& editor, const Node& node) {
  constexpr int64_t kLeastBands = 3;
  constexpr size_t kInputsOfConvolution = 5;
  if (!is(&node, "troupe.PackedConv") || node.operation.text("method") != "depthwise") return false;
  const Node* expansion = editor.producer(node.inputs[0], "troupe.PackedConv");
  if (expansion == nullptr || editor.only_reader(node.inputs[0]) == nullptr ||
      expansion->operation.integer("group") != 1)
    return false;
  const std::optional<Window> pointwise = window_of(editor, *expansion);
  const std::optional<Window> window = window_of(editor, node);
  if (!pointwise || !pointwise->is_pointwise() || !window) return false;
  const std::vector<int64_t> filters = expansion->operation.integers("filter_shape");
  const double row_bytes = 1.0 * window->last().input * filters[0] * sizeof(float);
  if (window->axes[0].input * row_bytes < kLeastBands * kExpandedBandBytes ||
      (window->axes[0].extent() + window->axes[0].stride) * row_bytes > kExpandedBandBytes)
    return false;

  Operation fused = Operation::own("ExpandedConv", node.operation.attributes);
  fused.attributes["expansion_shape"] = filters;
  fused.attributes["expansion_activation"] = expansion->operation.integer("activation", 0);
  std::vector<VariableId> inputs = expansion->inputs;
  inputs.resize(kInputsOfConvolution, kOmitted);
  inputs.insert(inputs.end(), node.inputs.begin() + 1, node.inputs.end());
  editor.replace(node.outputs[0], editor.add(fused, inputs));
  return true;
}

}  // namespace troupe::core
