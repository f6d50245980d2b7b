// LayerNorm and RMSNorm, written out: deviations over the root of their mean square.

#include <algorithm>

#include "analysis/rewrites/patterns.hpp"

namespace troupe::core {
namespace {

struct TrailingMean {
  VariableId source;
  int64_t axes;  // how many, at the end

  friend bool operator==(const TrailingMean&, const TrailingMean&) = default;
};

std::optional<TrailingMean> as_trailing_mean(const Editor& editor, VariableId id) {
  const Node* mean = editor.producer(id, "ReduceMean");
  if (mean == nullptr || !mean->operation.flag("keepdims", true)) return std::nullopt;
  const Fact& source = editor.fact(mean->inputs[0]);
  auto axes = editor.listed(*mean, "axes", 1);
  if (!is_ranked_float(source) || !axes || axes->empty()) return std::nullopt;
  const int64_t rank = source.shape.rank();
  for (int64_t& axis : *axes) axis = normalize_axis(axis, rank);
  for (int64_t axis = rank - std::ssize(*axes); axis < rank; ++axis)
    if (std::ranges::count(*axes, axis) != 1) return std::nullopt;
  return TrailingMean{mean->inputs[0], std::ssize(*axes)};
}

bool raises_to(const Editor& editor, const Node* node, double power) {
  return is(node, "Pow") && editor.scalar(node->inputs[1]) == power;
}

// What this is the square of, or kOmitted.
VariableId base_of_square(const Editor& editor, VariableId id) {
  const Node* node = editor.producer(id);
  const bool squares =
      raises_to(editor, node, 2) || (is(node, "Mul") && node->inputs[0] == node->inputs[1]);
  return squares ? node->inputs[0] : kOmitted;
}

class NormalizationMatcher {
 public:
  explicit NormalizationMatcher(Editor& editor) : editor_(editor) {}

  // From the node that takes the root of (mean square + epsilon).
  bool fuse(const Node& root, bool inverts) {
    if (!match_mean_square(root.inputs[0])) return false;
    VariableId factor = root.outputs[0];
    const Node* next = editor_.only_reader(factor);
    if (!inverts) {
      if (is(next, "Div") && next->inputs[0] == deviations_) return finish(next->outputs[0]);
      const bool reciprocal = is(next, "Reciprocal") || raises_to(editor_, next, -1) ||
                              (is(next, "Div") && editor_.scalar(next->inputs[0]) == 1);
      if (!reciprocal) return false;
      factor = next->outputs[0];
    }
    if (const VariableId plain = product_of(factor, deviations_); plain != kOmitted)
      return finish(plain);

    // The scale may join the factor first.
    factor = absorb_parameter(factor, "Mul", scale_);
    if (const VariableId scaled = product_of(factor, deviations_); scaled != kOmitted)
      return finish(scaled);
    return fuse_distributed(factor);
  }

 private:
  bool match_mean_square(VariableId id) {
    if (const Node* sum = editor_.producer(id, "Add")) {
      const size_t side = editor_.scalar(sum->inputs[0]) ? 0 : 1;
      const std::optional<double> epsilon = editor_.scalar(sum->inputs[side]);
      if (!epsilon) return false;
      epsilon_ = *epsilon;
      id = sum->inputs[1 - side];
    }
    const std::optional<TrailingMean> mean_square = as_trailing_mean(editor_, id);
    if (!mean_square) return false;
    axes_ = mean_square->axes;
    x_ = deviations_ = base_of_square(editor_, mean_square->source);
    if (x_ == kOmitted || !is_ranked_float(editor_.fact(x_))) return false;
    const Node* centered = editor_.producer(deviations_, "Sub");
    if (centered != nullptr && as_trailing_mean(editor_, centered->inputs[1]) ==
                                   TrailingMean{centered->inputs[0], axes_}) {
      x_ = centered->inputs[0];
      mean_ = centered->inputs[1];
    }
    return axes_ <= editor_.fact(x_).shape.rank();
  }

  VariableId product_of(VariableId a, VariableId b) const {
    for (const Node* reader : editor_.readers(a))
      if (is(reader, "Mul") && other_operand(*reader, a) == b) return reader->outputs[0];
    return kOmitted;
  }

  // A constant that varies only over the normalised axes, and does not widen them.
  bool is_parameter(VariableId id) const {
    const auto weight = editor_.weight(id);
    const SymbolicShape& shape = editor_.fact(x_).shape;
    if (!weight || weight->shape.rank() > shape.rank()) return false;
    for (int64_t back = 1; back <= weight->shape.rank(); ++back) {
      const int64_t size = weight->shape[weight->shape.rank() - back];
      if (size != 1 && (back > axes_ || !shape[-back].is(size))) return false;
    }
    return true;
  }

  // Goes past the only reader of `id` if that applies a parameter which is not yet set.
  VariableId absorb_parameter(VariableId id, std::string_view operation,
                              VariableId& parameter) const {
    const Node* next = editor_.only_reader(id);
    if (parameter != kOmitted || !is(next, operation) || broadcasts_from_axis(*next) ||
        !is_parameter(other_operand(*next, id)))
      return id;
    parameter = other_operand(*next, id);
    return next->outputs[0];
  }

  // TensorFlow's form: x * factor + (bias - mean * factor).
  bool fuse_distributed(VariableId factor) {
    const VariableId scaled = product_of(factor, x_);
    const Node* sum = editor_.only_reader(scaled);
    if (mean_ == kOmitted || !is(sum, "Add")) return false;
    const Node* shift = editor_.producer(other_operand(*sum, scaled), "Sub");
    if (shift == nullptr || broadcasts_from_axis(*shift) ||
        shift->inputs[1] != product_of(factor, mean_) || !is_parameter(shift->inputs[0]))
      return false;
    bias_ = shift->inputs[0];
    return replace(sum->outputs[0]);
  }

  bool finish(VariableId result) {
    result = absorb_parameter(result, "Mul", scale_);
    return replace(mean_ == kOmitted ? result : absorb_parameter(result, "Add", bias_));
  }

  bool replace(VariableId result) {
    // A scalar of a higher rank on the way would have added axes.
    const SymbolicShape& shape = editor_.fact(result).shape;
    if (!shape.has_rank() || shape.rank() != editor_.fact(x_).shape.rank()) return false;
    std::vector<VariableId> inputs = {x_,
                                      scale_ != kOmitted ? scale_ : scalar_like(editor_, x_, 1)};
    if (bias_ != kOmitted) inputs.push_back(bias_);
    const Operation operation = {mean_ == kOmitted ? "RMSNormalization" : "LayerNormalization",
                                 {{"axis", -axes_}, {"epsilon", epsilon_}}};
    editor_.replace(result, editor_.add(operation, inputs));
    return true;
  }

  Editor& editor_;
  VariableId x_ = kOmitted;
  VariableId mean_ = kOmitted;        // none in RMSNorm
  VariableId deviations_ = kOmitted;  // x, less the mean
  VariableId scale_ = kOmitted;
  VariableId bias_ = kOmitted;
  int64_t axes_ = 0;
  float epsilon_ = 0;
};

}  // namespace

bool fuse_normalization(Editor& editor, const Node& node) {
  const bool inverts = raises_to(editor, &node, -0.5);
  if (!inverts && !is(&node, "Sqrt") && !raises_to(editor, &node, 0.5)) return false;
  return NormalizationMatcher(editor).fuse(node, inverts);
}

}  // namespace troupe::core
