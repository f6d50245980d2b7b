// An operator that follows a packed convolution takes the image in that layout, if it can.

#include <algorithm>
#include <numeric>

#include "analysis/rewrites/channel_shuffle.hpp"
#include "analysis/rewrites/channels_last.hpp"
#include "analysis/rewrites/quantization.hpp"
#include "compute/op_table.hpp"
#include "compute/ops/arguments.hpp"

namespace troupe::core {
namespace {

constexpr std::string_view kChannelsLastTwins[] = {"AveragePool", "BatchNormalization", "MaxPool"};
constexpr std::string_view kImageReductions[] = {"ReduceMax", "ReduceMean", "ReduceMin"};

// False only if all that follows ends within so many nodes, without a packed convolution.
bool may_reach_convolution(const Editor& editor, VariableId id, int steps) {
  return std::ranges::any_of(editor.readers(id), [&](const Node* reader) {
    if (steps == 0 || reader->is_call() || reader->operation.has("filter_shape")) return true;
    return std::ranges::any_of(reader->outputs, [&](VariableId output) {
      return may_reach_convolution(editor, output, steps - 1);
    });
  });
}

// Moves one node to the other side of the Transposes that feed it.
class LayoutMove {
 public:
  LayoutMove(Editor& editor, const Node& node, int64_t rank)
      : editor_(editor), node_(node), rank_(rank), axes_(channels_last_axes(rank)) {}

  bool run() {
    const std::string& type = node_.operation.type;
    if (is_elementwise(node_.operation)) return move_elementwise();
    if (type == "Concat") return move_concat();
    if (channels_last_origin(editor_, node_.inputs[0]) == kOmitted) return false;
    if (as_quantization(editor_, &node_) || as_dequantization(editor_, &node_))
      return move_first_input(node_.operation);
    if (type == "Slice" || type == "Pad") return move_listed_axes();
    if (std::ranges::count(kChannelsLastTwins, type) > 0) return move_to_twin();
    if (type == "InstanceNormalization") return has_float32_lists() && move_to_twin();
    if (std::ranges::count(kImageReductions, type) > 0) return move_reduction();
    if (type == "GlobalAveragePool") return reduce("ReduceMean", spatial_axes(), true);
    if (type == "GlobalMaxPool") return reduce("ReduceMax", spatial_axes(), true);
    if (type == "Split") return move_first_input(with_moved_axis());
    if (type == "Resize" || type == "Upsample") return move_resize();
    return false;
  }

 private:
  bool finish(const Operation& operation, std::vector<VariableId> inputs) {
    const std::vector<VariableId> outputs = editor_.add_outputs(operation, std::move(inputs));
    for (size_t i = 0; i < outputs.size(); ++i)
      editor_.replace(node_.outputs[i], as_planar(editor_, outputs[i]));
    return true;
  }

  bool move_first_input(const Operation& operation) {
    std::vector<VariableId> inputs = node_.inputs;
    inputs[0] = as_channels_last(editor_, inputs[0]);
    return finish(operation, inputs);
  }

  bool is_one_number(VariableId id) const {
    const SymbolicShape& shape = editor_.fact(id).shape;
    return id == kOmitted || (shape.element_count().is(1) && shape.rank() <= rank_);
  }

  // Whether the operand can follow without a large Transpose.
  bool follows_cheaply(VariableId id) const {
    const SymbolicShape& shape = editor_.fact(id).shape;
    if (!shape.has_rank() || shape.rank() > rank_) return false;
    if (shape.rank() < rank_) return editor_.weight(id) != nullptr;
    return has_channels_last_form(editor_, id) || shape[1].is(1) || shape.product(2, rank_).is(1);
  }

  VariableId with_full_rank(VariableId id) {
    const Dims& dims = editor_.fact(id).shape.dims();
    if (std::ssize(dims) == rank_) return id;
    const std::vector<int64_t> missing = leading_axes(rank_ - std::ssize(dims));
    return editor_.derive({"Unsqueeze"}, {id, editor_.constant(Tensor::list(missing))});
  }

  bool move_elementwise() {
    const auto stays = [&](VariableId id) {
      return is_one_number(id) && channels_last_origin(editor_, id) == kOmitted;
    };
    if (!std::ranges::all_of(node_.inputs,
                             [&](VariableId id) { return stays(id) || follows_cheaply(id); }))
      return false;
    std::vector<VariableId> inputs = node_.inputs;
    for (VariableId& id : inputs)
      if (!stays(id)) id = as_channels_last(editor_, with_full_rank(id));
    return finish(node_.operation, inputs);
  }

  bool move_concat() {
    const auto follows = [&](VariableId id) {
      return follows_cheaply(id) && editor_.fact(id).shape.rank() == rank_;
    };
    if (!std::ranges::all_of(node_.inputs, follows)) return false;
    std::vector<VariableId> inputs = node_.inputs;
    for (VariableId& id : inputs) id = as_channels_last(editor_, id);
    return finish(with_moved_axis(), inputs);
  }

  // Slice and Pad list the axes that they work on in their fourth input.
  bool move_listed_axes() {
    constexpr size_t kAxesInput = 3;
    const VariableId listed = input_of(node_, kAxesInput);
    std::optional<std::vector<int64_t>> axes = editor_.fact(listed).integers();
    if (is(&node_, "Pad") && node_.inputs.size() > 1 && listed == kOmitted)
      axes = leading_axes(rank_);
    if (!axes) return false;
    std::vector<VariableId> inputs = node_.inputs;
    inputs.resize(std::max(inputs.size(), kAxesInput + 1), kOmitted);
    inputs[0] = as_channels_last(editor_, inputs[0]);
    inputs[kAxesInput] = editor_.constant(Tensor::list(moved(*axes)));
    return finish({node_.operation.type, node_.operation.attributes}, inputs);
  }

  bool has_float32_lists() const {
    const auto is_list = [&](VariableId id) {
      const Fact& list = editor_.fact(id);
      return list.type == kFloat32 && list.shape.has_rank() && list.shape.rank() == 1;
    };
    return is_list(node_.inputs[1]) && is_list(node_.inputs[2]);
  }

  bool move_to_twin() {
    const Operation& operation = node_.operation;
    if (node_.outputs.size() > 1 || operation.flag("training_mode") ||
        !operation.flag("spatial", true))
      return false;
    return move_first_input(Operation::own("ChannelsLast" + operation.type, operation.attributes));
  }

  // Its scales and sizes stay as they are, and are told which axes they mean.
  bool move_resize() {
    // A network that ends by enlarging its image had better transpose the small one.
    constexpr int kStepsOfEnding = 4;
    if (!may_reach_convolution(editor_, node_.outputs[0], kStepsOfEnding)) return false;
    Operation resize = node_.operation;
    resize.attributes["axes"] = resize.has("axes") ? moved(resize.integers("axes")) : axes_;
    return move_first_input(resize);
  }

  bool move_reduction() {
    const auto axes = editor_.listed(node_, "axes", 1);
    if (!axes || axes->empty()) return false;
    return reduce(node_.operation.type, *axes, node_.operation.flag("keepdims", true));
  }

  bool reduce(const std::string& type, const std::vector<int64_t>& planar_axes, bool keeps_axes) {
    std::vector<int64_t> axes = moved(planar_axes);
    std::ranges::sort(axes);
    // Once all the spatial axes are gone, the two layouts are the same.
    if (!keeps_axes && axes != moved(spatial_axes())) return false;
    const Operation reduction = {type, {{"keepdims", int64_t{keeps_axes}}}};
    const std::vector<VariableId> inputs = {as_channels_last(editor_, node_.inputs[0]),
                                            editor_.constant(Tensor::list(axes))};
    if (keeps_axes) return finish(reduction, inputs);
    editor_.replace(node_.outputs[0], editor_.add(reduction, inputs));
    return true;
  }

  Operation with_moved_axis() const {
    Operation operation = node_.operation;
    operation.attributes["axis"] = moved({operation.integer("axis", 0)})[0];
    return operation;
  }

  std::vector<int64_t> moved(std::vector<int64_t> axes) const {
    for (int64_t& axis : axes) axis = axes_[normalize_axis(axis, rank_)];
    return axes;
  }

  std::vector<int64_t> spatial_axes() const {
    std::vector<int64_t> axes(rank_ - 2);
    std::iota(axes.begin(), axes.end(), 2);
    return axes;
  }

  Editor& editor_;
  const Node& node_;
  int64_t rank_;
  std::vector<int64_t> axes_;
};

}  // namespace

bool keep_channels_last(Editor& editor, const Node& node) {
  if (!node.operation.domain.empty()) return false;
  if (const VariableId shuffled = shuffled_channels_last(editor, node); shuffled != kOmitted) {
    editor.replace(node.outputs[0], as_planar(editor, shuffled));
    return true;
  }
  const auto image = std::ranges::find_if(
      node.inputs, [&](VariableId id) { return channels_last_origin(editor, id) != kOmitted; });
  return image != node.inputs.end() &&
         LayoutMove(editor, node, editor.fact(*image).shape.rank()).run();
}

}  // namespace troupe::core
