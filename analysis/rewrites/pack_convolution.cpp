// A convolution with constant filters gets them laid out for the method that suits it best.

#include <algorithm>
#include <cmath>
#include <functional>

#include "analysis/rewrites/channels_last.hpp"
#include "compute/kernels/packed_convolution.hpp"

namespace troupe::core {
namespace {

bool is_all_ones(const Operation& convolution, std::string_view attribute) {
  return std::ranges::all_of(convolution.integers(attribute), [](int64_t n) { return n == 1; });
}

bool suits_winograd(const Operation& convolution, const Shape& filters) {
  return filters.rank() == 4 && filters[2] == 3 && filters[3] == 3 &&
         is_all_ones(convolution, "strides") && is_all_ones(convolution, "dilations") &&
         filters[0] >= kWinogradChannelUnit && filters[1] % kWinogradChannelUnit == 0;
}

// A stride beyond the kernel would make phases that are all zeros.
bool splits_into_phases(const Operation& transposed, const Shape& filters) {
  const std::vector<int64_t> strides = transposed.integers("strides");
  return transposed.integer("group", 1) == 1 && is_all_ones(transposed, "dilations") &&
         std::equal(strides.begin(), strides.end(), filters.begin() + 2, std::less_equal());
}

// Where the model leaves an image's size open, that of a typical input, as this layer sees it.
double likely_image_size(const Dim& size) {
  constexpr int64_t kTypicalInput = 320;
  const Dim likely = size.substitute([](const std::string&) { return Dim(kTypicalInput); });
  return likely.is_constant() ? likely.constant() : kTypicalInput;
}

// Larger tiles need fewer multiplications, but more weights. On a small image the time goes into
// fetching those.
std::string fastest_for_3x3(const SymbolicShape& y) {
  constexpr double kRowsToHideFetch = 32;
  const auto time_with_tiles_of = [&](int64_t side) {
    double rows = y[0].is_constant() ? y[0].constant() : 1;
    for (const Dim& size : {y[2], y[3]}) rows *= std::ceil(likely_image_size(size) / side);
    return (side + 2) * (side + 2) * std::max(rows, kRowsToHideFetch);
  };
  if (time_with_tiles_of(1) <= time_with_tiles_of(2)) return "patches";
  return time_with_tiles_of(2) <= time_with_tiles_of(4) ? "winograd2" : "winograd4";
}

// Nothing for other small groups, which would leave most of each vector idle.
std::optional<std::string> packing_method(const Operation& convolution, const Shape& filters,
                                          const SymbolicShape& y) {
  constexpr int64_t kLeastFiltersOfGroup = 8;
  const int64_t groups = convolution.integer("group", 1);
  if (groups == 1) return suits_winograd(convolution, filters) ? fastest_for_3x3(y) : "patches";
  if (suits_depthwise_method(filters, groups)) return "depthwise";
  if (filters[0] / groups >= kLeastFiltersOfGroup) return "patches";
  return std::nullopt;
}

}  // namespace

bool pack_convolution(Editor& editor, const Node& node) {
  const bool is_transposed = is(&node, "ConvTranspose");
  if (!is_transposed && !is(&node, "Conv")) return false;
  const auto filters = editor.weight(node.inputs[1]);
  const SymbolicShape& y = editor.fact(node.outputs[0]).shape;
  if (!filters || filters->type != kFloat32 || filters->byte_size() == 0 || !y.has_rank() ||
      !editor.fact(node.inputs[0]).shape.has_rank())
    return false;

  // The recipe has only what decides the layout, so that more convolutions can share its result.
  Operation pack =
      Operation::own(is_transposed ? "PackPhaseFilters" : "PackFilters",
                     {{"filter_shape", std::vector(filters->shape.begin(), filters->shape.end())}});
  if (is_transposed) {
    if (!splits_into_phases(node.operation, filters->shape)) return false;
    pack.attributes["strides"] = node.operation.integers("strides");
  } else {
    const auto method = packing_method(node.operation, filters->shape, y);
    if (!method) return false;
    pack.attributes["method"] = *method;
    pack.attributes["group"] = node.operation.integer("group", 1);
  }
  Operation packed = Operation::own("Packed" + node.operation.type, pack.attributes);
  packed.attributes.insert(node.operation.attributes.begin(), node.operation.attributes.end());
  const VariableId result =
      editor.add(packed, {as_channels_last(editor, node.inputs[0]),
                          editor.derive(pack, {node.inputs[1]}), input_of(node, 2)});
  editor.replace(node.outputs[0], as_planar(editor, result));
  return true;
}

}  // namespace troupe::core
