#include "analysis/rewrites/patterns.hpp"

#include <algorithm>
#include <cmath>

#include "base/numbers.hpp"
#include "compute/kernel.hpp"

namespace troupe::core {

bool is_ranked_float(const Fact& fact) {
  return fact.is_tensor() && fact.shape.has_rank() && is_float(fact.type) && fact.type != kFloat64;
}

VariableId other_operand(const Node& node, VariableId id) {
  if (input_of(node, 0) == id) return input_of(node, 1);
  return input_of(node, 1) == id ? input_of(node, 0) : kOmitted;
}

bool broadcasts_from_axis(const Node& node) {
  return node.operation.has("axis");
}

std::optional<Scaled> as_scaling(const Editor& editor, const Node* node) {
  const bool divides = is(node, "Div");
  if (!divides && !is(node, "Mul")) return std::nullopt;
  for (size_t side = 0; side < (divides ? 1 : 2); ++side) {
    const VariableId source = node->inputs[side];
    const VariableId constant = node->inputs[1 - side];
    const std::optional<double> number = editor.scalar(constant);
    if (!number || !is_ranked_float(editor.fact(source)) ||
        editor.fact(constant).shape.rank() > editor.fact(source).shape.rank())
      continue;
    const double factor = divides ? 1 / *number : *number;
    if (std::isnormal(static_cast<float>(factor)))
      return Scaled{source, factor, !divides || factor == static_cast<float>(factor)};
  }
  return std::nullopt;
}

VariableId scalar_like(Editor& editor, VariableId like, double number) {
  Tensor scalar(editor.fact(like).type, {});
  set_number(scalar, 0, number);
  return editor.constant(scalar);
}

std::optional<std::vector<VariableId>> fold_constants(Editor& editor, const Operation& operation,
                                                      const std::vector<VariableId>& inputs) {
  std::vector<Value> values;
  for (const VariableId id : inputs) {
    if (id != kOmitted && !editor.fact(id).value) return std::nullopt;
    values.emplace_back(editor.fact(id).value);
  }
  std::vector<VariableId> outputs;
  for (const Value& output : Kernel(operation).evaluate(values))
    outputs.push_back(editor.constant(output.tensor()));
  return outputs;
}

std::optional<std::vector<int64_t>> as_permutation(const Editor& editor, const Node* node) {
  if (!is(node, "Transpose")) return std::nullopt;
  const SymbolicShape& shape = editor.fact(node->inputs[0]).shape;
  if (!shape.has_rank()) return std::nullopt;
  std::vector<int64_t> order = node->operation.integers("perm");
  for (int64_t& axis : order) axis = normalize_axis(axis, shape.rank());
  if (order.empty())
    for (int64_t axis = shape.rank() - 1; axis >= 0; --axis) order.push_back(axis);
  return order;
}

bool works_on_last_axis(const Editor& editor, const Node& node, int64_t default_axis) {
  const SymbolicShape& shape = editor.fact(node.inputs[0]).shape;
  const int64_t axis = node.operation.integer("axis", default_axis);
  return axis == -1 || (shape.has_rank() && axis == shape.rank() - 1);
}

bool is_softmax_of_rows(const Editor& editor, const Node* node) {
  return is(node, "Softmax") &&
         works_on_last_axis(editor, *node, node->operation.version < 13 ? 1 : -1);
}

bool same_leading_axes(const SymbolicShape& a, const SymbolicShape& b, int64_t count) {
  if (!a.has_rank() || !b.has_rank() || count > std::min(a.rank(), b.rank())) return false;
  for (int64_t axis = 0; axis < count; ++axis)
    if (!same(a[axis], b[axis])) return false;
  return true;
}

std::optional<Columns> as_columns(const Editor& editor, VariableId part) {
  const Node* cut = editor.producer(part);
  if (!is(cut, "Slice") && !is(cut, "Split")) return std::nullopt;
  const auto width_of = [&](VariableId id) {
    const SymbolicShape& shape = editor.fact(id).shape;
    return shape.has_rank() && shape.rank() > 0 ? shape[-1] : Dim::unknown();
  };
  const VariableId whole = cut->inputs[0];
  if (!width_of(whole).is_constant() || !width_of(part).is_constant()) return std::nullopt;
  const int64_t count = width_of(part).constant();

  if (is(cut, "Split")) {
    Dim first = 0;
    for (size_t i = 0; cut->outputs[i] != part; ++i) first = first + width_of(cut->outputs[i]);
    if (!first.is_constant() || !works_on_last_axis(editor, *cut, 0)) return std::nullopt;
    return Columns{whole, first.constant(), count};
  }

  const auto single = [&](std::string_view attribute, size_t input,
                          int64_t fallback) -> std::optional<int64_t> {
    const auto list = editor.listed(*cut, attribute, input);
    if (!list || list->size() > 1) return std::nullopt;
    return list->empty() ? fallback : list->front();
  };
  const int64_t rank = editor.fact(whole).shape.rank();
  const int64_t width = width_of(whole).constant();
  const auto start = single("starts", 1, 0);
  const auto axis = single("axes", 3, 0);
  const auto step = single("steps", 4, 1);
  if (!start || (axis != -1 && axis != rank - 1) || step.value_or(0) < 1) return std::nullopt;
  return Columns{whole, std::clamp<int64_t>(*start < 0 ? *start + width : *start, 0, width), count,
                 *step};
}

// [batch, head, 1, key, size] is repeated on its third axis, which then joins the second.
std::optional<RepeatedHeads> as_repeated_heads(const Editor& editor, VariableId id) {
  const Node* join = editor.producer(id, "Reshape");
  if (join == nullptr) return std::nullopt;
  const Node* repeat = editor.producer(join->inputs[0]);
  if (!is(repeat, "Expand") && !is(repeat, "Tile")) return std::nullopt;
  const Node* open = editor.producer(repeat->inputs[0]);
  if (!is(open, "Unsqueeze") && !is(open, "Reshape")) return std::nullopt;

  const SymbolicShape& own = editor.fact(open->inputs[0]).shape;
  const SymbolicShape& repeated = editor.fact(repeat->outputs[0]).shape;
  if (!own.has_rank() || own.rank() != 4 || !repeated.has_rank() || repeated.rank() != 5)
    return std::nullopt;
  const Dim& times = repeated[2];
  if (!times.is_constant() || times.constant() < 1 ||
      !same(editor.fact(open->outputs[0]).shape, Dims{own[0], own[1], 1, own[2], own[3]}) ||
      !same(repeated, Dims{own[0], own[1], times, own[2], own[3]}) ||
      !same(editor.fact(id).shape, Dims{own[0], own[1] * times, own[2], own[3]}))
    return std::nullopt;
  return RepeatedHeads{open->inputs[0], times.constant()};
}

std::optional<Activation> as_activation(const Editor& editor, const Node& node) {
  if (is(&node, "Relu")) return Activation::kRelu;
  if (is(&node, "Clip")) {
    const auto bound_is = [&](std::string_view attribute, size_t input, float number) {
      return node.operation.has(attribute) ? node.operation.real(attribute) == number
                                           : editor.scalar(input_of(node, input)) == number;
    };
    if (bound_is("min", 1, 0) && bound_is("max", 2, 6)) return Activation::kRelu6;
  }
  if (is(&node, "HardSwish")) return Activation::kHardSwish;
  if (is(&node, "Sigmoid")) return Activation::kSigmoid;
  if (is(&node, "Tanh")) return Activation::kTanh;
  if (is(&node, "Swish") && node.operation.real("alpha", 1) == 1) return Activation::kSilu;
  if (!is(&node, "Gelu")) return std::nullopt;
  return node.operation.text("approximate", "none") == "tanh" ? Activation::kGeluTanh
                                                              : Activation::kGelu;
}

}  // namespace troupe::core
