#include "generation/exported/cached_attention.hpp"

#include <cmath>

#include "analysis/rewrites/patterns.hpp"
#include "compute/kernels/rows.hpp"
#include "compute/ops/attention/fused_attention.hpp"

// The rewrites have made troupe.FusedAttention of GroupQueryAttention and of decomposed attention.
namespace troupe::core {
namespace {

using Heads = CachedAttention::Heads;
using Order = std::vector<int64_t>;

const Order kHeadsFirst = {0, 2, 1, 3};

Order transposed_further(const Order& order, const Order& further) {
  if (order.size() != further.size()) return order.empty() ? further : Order();
  Order both;
  for (const int64_t axis : further) both.push_back(order[axis]);
  return both;
}

bool has_batch_of_one(const Editor& editor, const Heads& heads) {
  const SymbolicShape& shape = editor.fact(heads.tensor).shape;
  if (!is_ranked_float(editor.fact(heads.tensor))) return false;
  if (heads.order.empty()) return shape.rank() == 3 && heads.count > 0 && shape[-1].is_constant();
  return shape.rank() == 4 && shape[heads.order[0]].is(1) && shape[heads.order[3]].is_constant();
}

// Goes from all keys or values back to the new ones, where a Concat joins those to the past.
bool find_cache(const Editor& editor, Heads& heads, CachedAttention::Cache& cache) {
  while (heads.order.size() == 4) {
    const Node* maker = editor.producer(heads.tensor);
    const std::optional<RepeatedHeads> repeated = as_repeated_heads(editor, heads.tensor);
    if (repeated && heads.order[2] == 1) {
      heads.tensor = repeated->source;
    } else if (is(maker, "Cast") && editor.fact(heads.tensor).type == kFloat32) {
      heads.tensor = maker->inputs[0];
    } else if (is(maker, "Concat") && maker->inputs.size() == 2 &&
               normalize_axis(maker->operation.integer("axis"), 4) == heads.order[1]) {
      cache = {maker->inputs[0], heads.tensor};
      heads.tensor = maker->inputs[1];
      return true;
    } else {
      break;
    }
  }
  return false;
}

std::optional<CachedAttention> of_fused_attention(const Editor& editor, const Node& node) {
  const Operation& operation = node.operation;
  const auto heads_of = [&](size_t input, std::string_view name, const Order& to_tokens_first) {
    return Heads{node.inputs[input], transposed_further(operation.integers(name), to_tokens_first)};
  };
  CachedAttention attention = {
      .query = heads_of(fused_attention::kQuery, "query_perm", kHeadsFirst),
      .key = heads_of(fused_attention::kKey, "key_perm", {0, 3, 1, 2}),
      .value = heads_of(fused_attention::kValue, "value_perm", kHeadsFirst),
      .out_order = operation.has("out_perm")
                       ? transposed_further(kHeadsFirst, operation.integers("out_perm"))
                       : kHeadsFirst,
      .scale = operation.real("scale", 1),
      .softcap = operation.real("softcap", 0)};
  if (!find_cache(editor, attention.key, attention.keys) ||
      !find_cache(editor, attention.value, attention.values))
    return std::nullopt;

  const std::vector<int64_t> rules = operation.integers("mask_rules");
  for (size_t i = 0; fused_attention::kFirstMask + i < node.inputs.size(); ++i) {
    const bool is_floor = i < rules.size() && rules[i] == static_cast<int64_t>(MaskRule::kMaximum);
    (is_floor ? attention.floors : attention.masks)
        .push_back(node.inputs[fused_attention::kFirstMask + i]);
  }
  return attention;
}

// For operators that take [batch, head, token, size] or joined heads, and may hold the past too.
std::optional<CachedAttention> of_operator(const Editor& editor, const Node& node,
                                           int64_t query_heads, int64_t key_heads, size_t past) {
  const auto heads_of = [&](size_t input, int64_t count) {
    const SymbolicShape& shape = editor.fact(input_of(node, input)).shape;
    const bool is_split = shape.has_rank() && shape.rank() == 4;
    return Heads{input_of(node, input), is_split ? kHeadsFirst : Order(), count};
  };
  CachedAttention attention = {heads_of(0, query_heads), heads_of(1, key_heads),
                               heads_of(2, key_heads)};
  if (!has_batch_of_one(editor, attention.query)) return std::nullopt;
  if (input_of(node, past) != kOmitted && node.outputs.size() > 2) {
    attention.keys = {node.inputs[past], node.outputs[1]};
    attention.values = {input_of(node, past + 1), node.outputs[2]};
  } else if (input_of(node, past) != kOmitted ||
             !find_cache(editor, attention.key, attention.keys) ||
             !find_cache(editor, attention.value, attention.values)) {
    return std::nullopt;
  }

  attention.out_order = attention.query.order;
  const int64_t width = editor.fact(attention.query.tensor).shape[-1].constant();
  const int64_t size = attention.query.order.empty() ? width / query_heads : width;
  attention.scale = node.operation.real("scale", 0);
  if (attention.scale == 0) attention.scale = 1 / std::sqrt(size);
  return attention;
}

std::optional<CachedAttention> of_standard_attention(const Editor& editor, const Node& node) {
  enum : size_t { kMask = 3, kPastKey, kPastValue, kKeyCounts };
  const Operation& operation = node.operation;
  std::optional<CachedAttention> attention =
      of_operator(editor, node, operation.integer("q_num_heads", 0),
                  operation.integer("kv_num_heads", 0), kPastKey);
  // Without a past of its own, is_causal lines the first query up with the first key.
  if (!attention || input_of(node, kKeyCounts) != kOmitted ||
      (operation.flag("is_causal") && input_of(node, kPastKey) == kOmitted))
    return std::nullopt;
  attention->softcap = operation.real("softcap", 0);
  attention->is_causal = operation.flag("is_causal");
  if (input_of(node, kMask) != kOmitted) attention->masks = {node.inputs[kMask]};
  return attention;
}

std::optional<CachedAttention> of_multi_head_attention(const Editor& editor, const Node& node) {
  enum : size_t { kBias = 3, kPadding, kScoreBias, kPastKey };
  const int64_t heads = node.operation.integer("num_heads");
  std::optional<CachedAttention> attention = of_operator(editor, node, heads, heads, kPastKey);
  if (!attention || !attention->key.order.empty() || !attention->value.order.empty())
    return std::nullopt;
  attention->bias = input_of(node, kBias);
  attention->key.bias_offset = editor.fact(node.inputs[0]).shape[-1].constant();
  attention->value.bias_offset = 2 * attention->key.bias_offset;
  attention->is_causal = node.operation.flag("unidirectional");
  attention->padding = input_of(node, kPadding);
  if (input_of(node, kScoreBias) != kOmitted) attention->masks = {node.inputs[kScoreBias]};
  return attention;
}

}  // namespace

std::optional<CachedAttention> CachedAttention::of(const Editor& editor, const Node& node) {
  std::optional<CachedAttention> found;
  if (is(&node, "troupe.FusedAttention")) found = of_fused_attention(editor, node);
  if (is(&node, "Attention")) found = of_standard_attention(editor, node);
  if (is(&node, "com.microsoft.MultiHeadAttention")) found = of_multi_head_attention(editor, node);
  const bool fits = found && has_batch_of_one(editor, found->query) &&
                    has_batch_of_one(editor, found->key) && has_batch_of_one(editor, found->value);
  return fits ? found : std::nullopt;
}

}  // namespace troupe::core
