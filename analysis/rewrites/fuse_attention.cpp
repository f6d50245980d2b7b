// MatMul, scaling, masks, Softmax and MatMul become one operator, which also takes in the
// Transposes around them and the repetition of shared keys and values.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "analysis/rewrites/patterns.hpp"
#include "compute/kernels/rows.hpp"
#include "compute/ops/attention/fused_attention.hpp"

namespace troupe::core {
namespace {

constexpr int kMostStepsToScores = 8;
constexpr size_t kMostMasks = fused_attention::kKeyCount - fused_attention::kFirstMask;

// A node that masks the scores, which are one of its inputs.
struct Masking {
  const Node* node;
  MaskRule rule;
  size_t scores;
  VariableId operand;
};

// softcap * tanh(scale * product / softcap), with no tanh for a softcap of 0, and then each mask in
// turn. Merging masks would round differently, and a Where hides what a sum does not.
struct ScoreFormula {
  const Node* product;
  double scale = 1;
  double softcap = 0;
  std::vector<Masking> masks;
};

// Factors that only shrink a number cannot overflow on the way, so their order does not matter.
bool only_shrinks(double factor) {
  constexpr double kLeastFactor = 0x1p-12;
  return std::abs(factor) <= 1 && std::abs(factor) >= kLeastFactor;
}

// The ways to read a node as a mask: either operand may be the scores.
std::vector<Masking> as_maskings(const Editor& editor, const Node* node) {
  const std::vector<VariableId>& in = node->inputs;
  if (is(node, "Add") && !broadcasts_from_axis(*node))
    return {{node, MaskRule::kAdd, 0, in[1]}, {node, MaskRule::kAdd, 1, in[0]}};
  std::vector<Masking> ways;
  if (is(node, "Where"))
    ways = {{node, MaskRule::kReplace, 1, in[2]}, {node, MaskRule::kReplace, 2, in[1]}};
  if (is(node, "Max") && in.size() == 2)
    ways = {{node, MaskRule::kMaximum, 0, in[1]}, {node, MaskRule::kMaximum, 1, in[0]}};
  std::erase_if(ways,
                [&](const Masking& way) { return !(editor.scalar(way.operand).value_or(0) < 0); });
  return ways;
}

std::optional<ScoreFormula> match_scores(const Editor& editor, VariableId id,
                                         int depth = kMostStepsToScores) {
  const Node* node = editor.producer(id);
  if (depth == 0 || node == nullptr || editor.only_reader(id) == nullptr) return std::nullopt;
  if (is(node, "MatMul")) return ScoreFormula{node};

  if (const auto scaled = as_scaling(editor, node); scaled && scaled->factor > 0) {
    auto scores = match_scores(editor, scaled->source, depth - 1);
    if (!scores || !scores->masks.empty()) return std::nullopt;
    const double before = scores->softcap != 0 ? scores->softcap : scores->scale;
    if (before != 1 && !(only_shrinks(before) && only_shrinks(scaled->factor))) return std::nullopt;
    scores->scale *= scaled->factor;
    scores->softcap *= scaled->factor;
    return scores;
  }
  if (is(node, "Tanh")) {
    auto scores = match_scores(editor, node->inputs[0], depth - 1);
    if (!scores || !scores->masks.empty() || scores->softcap != 0) return std::nullopt;
    scores->softcap = 1;
    return scores;
  }
  for (const Masking& masking : as_maskings(editor, node)) {
    auto scores = match_scores(editor, node->inputs[masking.scores], depth - 1);
    if (!scores || scores->masks.size() == kMostMasks) continue;
    scores->masks.push_back(masking);
    return scores;
  }
  return std::nullopt;
}

// What FusedAttention takes for it. A Where keeps its place, with zeros for the scores.
VariableId mask_input(Editor& editor, const Masking& masking) {
  if (masking.rule != MaskRule::kReplace) return masking.operand;
  std::vector<VariableId> inputs = masking.node->inputs;
  inputs[masking.scores] = scalar_like(editor, masking.operand, 0);
  return editor.add(masking.node->operation, inputs);
}

// An operand of a product, as factor * transpose(source), with each head `repeats` times over.
struct AttentionOperand {
  VariableId source;
  std::vector<int64_t> order;
  double factor = 1;
  int64_t repeats = 1;
};

bool peel_repeated_heads(const Editor& editor, AttentionOperand& operand) {
  const std::optional<RepeatedHeads> repeated = as_repeated_heads(editor, operand.source);
  if (!repeated || operand.order.size() != 4 || operand.order[1] != 1) return false;
  operand.source = repeated->source;
  operand.repeats *= repeated->times;
  return true;
}

struct Peeling {
  bool factors;
  bool repeats;
};

AttentionOperand peel_further(const Editor& editor, AttentionOperand operand, Peeling peeling) {
  while (true) {
    const Node* node = editor.producer(operand.source);
    if (const auto scaled = as_scaling(editor, node);
        scaled && peeling.factors && only_shrinks(scaled->factor) && only_shrinks(operand.factor)) {
      operand.source = scaled->source;
      operand.factor *= scaled->factor;
    } else if (const auto order = as_permutation(editor, node)) {
      operand.source = node->inputs[0];
      for (int64_t& axis : operand.order) axis = (*order)[axis];
    } else if (!peeling.repeats || !peel_repeated_heads(editor, operand)) {
      return operand;
    }
  }
}

AttentionOperand peel_operand(const Editor& editor, VariableId id, Peeling peeling) {
  std::vector<int64_t> order(editor.fact(id).shape.rank());
  std::iota(order.begin(), order.end(), 0);
  return peel_further(editor, {id, order}, peeling);
}

// For attention that came fused, and whose keys and values were repeated before it.
bool absorb_repeated_heads(Editor& editor, const Node& node) {
  const auto has_four_axes = [&](size_t input, std::string_view name) {
    constexpr int64_t kAxes[] = {0, 1, 2, 3};
    const SymbolicShape& shape = editor.fact(node.inputs[input]).shape;
    return shape.has_rank() && shape.rank() == 4 &&
           std::ranges::is_permutation(node.operation.integers(name), kAxes);
  };
  const auto peeled = [&](size_t input, std::string_view order) {
    return peel_further(editor, {node.inputs[input], node.operation.integers(order)},
                        {.factors = false, .repeats = true});
  };
  if (!has_four_axes(1, "key_perm") || !has_four_axes(2, "value_perm")) return false;
  const AttentionOperand key = peeled(1, "key_perm");
  const AttentionOperand value = peeled(2, "value_perm");
  if (key.repeats == 1 || key.repeats != value.repeats || node.operation.integer("group", 1) != 1)
    return false;
  Operation attention = node.operation;
  attention.attributes["key_perm"] = key.order;
  attention.attributes["value_perm"] = value.order;
  attention.attributes["group"] = key.repeats;
  std::vector<VariableId> inputs = node.inputs;
  inputs[1] = key.source;
  inputs[2] = value.source;
  editor.replace(node.outputs[0], editor.add(attention, inputs));
  return true;
}

// PyTorch guards against a query that sees no key with Where(IsNaN(weights), 0, weights).
VariableId past_nan_guard(const Editor& editor, VariableId weights) {
  if (editor.readers(weights).size() != 2 || editor.is_result(weights)) return weights;
  for (const Node* guard : editor.readers(weights)) {
    if (!is(guard, "Where") || guard->inputs[2] != weights || editor.scalar(guard->inputs[1]) != 0)
      continue;
    const Node* test = editor.producer(guard->inputs[0], "IsNaN");
    if (test != nullptr && test->inputs[0] == weights &&
        same(editor.fact(weights).shape, editor.fact(guard->outputs[0]).shape))
      return guard->outputs[0];
  }
  return weights;
}

bool fits_fused_attention(const Editor& editor, const ScoreFormula& scores, const Node& sum) {
  const auto has_rank_from = [&](VariableId id, int64_t least) {
    const Fact& fact = editor.fact(id);
    return is_ranked_float(fact) && fact.shape.rank() >= least && fact.shape.rank() <= 4;
  };
  const std::vector<VariableId>& factors = scores.product->inputs;
  if (!has_rank_from(factors[0], 2) || !has_rank_from(factors[1], 2) ||
      !has_rank_from(sum.inputs[1], 2) || !has_rank_from(sum.inputs[0], 2) ||
      !std::isnormal(static_cast<float>(scores.scale)))
    return false;
  // Constant keys or values are layers of weights, which are better packed.
  if (editor.weight(factors[1]) || editor.weight(sum.inputs[1])) return false;
  const SymbolicShape& key = editor.fact(factors[1]).shape;
  const SymbolicShape& value = editor.fact(sum.inputs[1]).shape;
  const auto heads = [](const SymbolicShape& shape) { return shape.rank() > 2 ? shape[-3] : 1; };
  return same(heads(key), heads(value));
}

}  // namespace

bool fuse_attention(Editor& editor, const Node& node) {
  if (is(&node, "troupe.FusedAttention")) return absorb_repeated_heads(editor, node);
  if (!is_softmax_of_rows(editor, &node)) return false;
  const VariableId guarded = past_nan_guard(editor, node.outputs[0]);
  // Models in half precision take the softmax in float32, as the fused operator does.
  const Node* widen = editor.producer(node.inputs[0], "Cast");
  const Node* narrow = editor.only_reader(guarded);
  const bool casts = widen != nullptr && is(narrow, "Cast") &&
                     editor.only_reader(node.inputs[0]) != nullptr &&
                     editor.fact(guarded).type == kFloat32 &&
                     editor.fact(widen->inputs[0]).type == editor.fact(narrow->outputs[0]).type;
  const VariableId weights = casts ? narrow->outputs[0] : guarded;
  const Node* sum = editor.only_reader(weights);
  if (!is(sum, "MatMul") || sum->inputs[0] != weights) return false;
  const std::optional<ScoreFormula> scores =
      match_scores(editor, (casts ? *widen : node).inputs[0]);
  if (!scores || !fits_fused_attention(editor, *scores, *sum)) return false;

  const std::vector<VariableId>& factors = scores->product->inputs;
  const bool groups = peel_operand(editor, factors[1], {true, true}).repeats ==
                      peel_operand(editor, sum->inputs[1], {false, true}).repeats;
  const AttentionOperand query =
      peel_operand(editor, factors[0], {.factors = true, .repeats = false});
  const AttentionOperand key =
      peel_operand(editor, factors[1], {.factors = true, .repeats = groups});
  const AttentionOperand value =
      peel_operand(editor, sum->inputs[1], {.factors = false, .repeats = groups});
  Operation attention = Operation::own(
      "FusedAttention", {{"query_perm", query.order},
                         {"key_perm", key.order},
                         {"value_perm", value.order},
                         {"scale", static_cast<float>(scores->scale * query.factor * key.factor)},
                         {"query_scale", static_cast<float>(query.factor * key.factor)},
                         {"unfused_type", static_cast<int64_t>(editor.fact(weights).type)},
                         {"softcap", static_cast<float>(scores->softcap)},
                         {"group", key.repeats},
                         {"zero_nans", static_cast<int64_t>(guarded != node.outputs[0])}});

  VariableId result = sum->outputs[0];
  const auto order = as_permutation(editor, editor.only_reader(result));
  if (order && order->back() + 1 == std::ssize(*order)) {
    attention.attributes["out_perm"] = *order;
    result = editor.only_reader(result)->outputs[0];
  }
  std::vector<VariableId> inputs = {query.source, key.source, value.source};
  std::vector<int64_t> rules;
  for (const Masking& masking : scores->masks) {
    inputs.push_back(mask_input(editor, masking));
    rules.push_back(static_cast<int64_t>(masking.rule));
  }
  attention.attributes["mask_rules"] = rules;
  editor.replace(result, editor.add(attention, inputs));
  return true;
}

}  // namespace troupe::core
