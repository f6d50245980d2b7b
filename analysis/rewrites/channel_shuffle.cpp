#include "analysis/rewrites/channel_shuffle.hpp"

#include <algorithm>

#include "analysis/rewrites/channels_last.hpp"
#include "analysis/rewrites/patterns.hpp"
#include "compute/ops/arguments.hpp"

namespace troupe::core {
namespace {

std::vector<int64_t> swap_of_neighbours(int64_t rank, int64_t first) {
  std::vector<int64_t> order = leading_axes(rank);
  std::swap(order[first], order[first + 1]);
  return order;
}

// Whether `groups` is `image` with its channels on two axes of constant size.
bool splits_channels(const SymbolicShape& image, const SymbolicShape& groups) {
  if (!groups.has_rank() || groups.rank() != image.rank() + 1 || !same(groups[0], image[0]) ||
      !groups[1].is_constant() || !groups[2].is_constant() || image[1].is(0) ||
      !same(groups[1] * groups[2], image[1]))
    return false;
  return std::equal(image.dims().begin() + 2, image.dims().end(), groups.dims().begin() + 3,
                    [](const Dim& a, const Dim& b) { return same(a, b); });
}

}  // namespace

VariableId shuffled_channels_last(Editor& editor, const Node& node) {
  const Node* transpose = is(&node, "Reshape") ? editor.producer(node.inputs[0]) : nullptr;
  const auto order = as_permutation(editor, transpose);
  const Node* split = order ? editor.producer(transpose->inputs[0], "Reshape") : nullptr;
  const VariableId image =
      split != nullptr ? channels_last_origin(editor, split->inputs[0]) : kOmitted;
  if (image == kOmitted) return kOmitted;
  const SymbolicShape& planar = editor.fact(split->inputs[0]).shape;
  const SymbolicShape& groups = editor.fact(split->outputs[0]).shape;
  if (!splits_channels(planar, groups) || *order != swap_of_neighbours(groups.rank(), 1) ||
      !same(editor.fact(node.outputs[0]).shape, planar))
    return kOmitted;

  const auto with_channels = [&](VariableId id, std::vector<int64_t> sizes) {
    sizes.insert(sizes.begin(), planar.rank() - 1, 0);  // 0 keeps a size
    return editor.add({"Reshape"}, {id, editor.constant(Tensor::list(sizes))});
  };
  const VariableId turned =
      editor.add({"Transpose", {{"perm", swap_of_neighbours(groups.rank(), planar.rank() - 1)}}},
                 {with_channels(image, {groups[1].constant(), groups[2].constant()})});
  return with_channels(turned, {planar[1].constant()});
}

}  // namespace troupe::core
