#include "compute/ops/microsoft/group_query_attention.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "base/numbers.hpp"
#include "base/rounding.hpp"
#include "compute/kernels/convert.hpp"
#include "compute/kernels/strided.hpp"
#include "compute/op_table.hpp"
#include "compute/ops/attention/head_shape.hpp"
#include "compute/ops/checks.hpp"
#include "compute/ops/composition.hpp"
#include "compute/ops/floats_or_null.hpp"
#include "compute/ops/microsoft/rotation.hpp"
#include "compute/ops/microsoft/unsupported.hpp"

namespace troupe::core {
namespace {

// The tokens of one item of the batch. Padding follows them.
struct TokenCounts {
  int64_t past;
  int64_t total;
  int64_t evicted = 0;  // of the past, which a sliding cache no longer has
};

// A sliding cache has the latest tokens from its first row on. When it is full, it evicts all that
// have left the window.
int64_t evicted_after(int64_t tokens, int64_t capacity, int64_t window) {
  const int64_t at_once = capacity - window + 1;
  return round_up(std::max<int64_t>(tokens - capacity, 0), at_once);
}

// One item of the batch, from a row and a column on. It borrows the elements.
HeadMatrices one_item(const HeadMatrices& all, int64_t item, int64_t row = 0, int64_t column = 0) {
  const int64_t first = all.offset(item, 0, row) + column;
  const auto* data = reinterpret_cast<const std::byte*>(all.tensor.data<float>() + first);
  HeadMatrices part = {Tensor(kFloat32, {all.tensor.size() - first}, data, nullptr), all.layout};
  part.layout.sizes[0] = 1;
  part.layout.sizes[2] -= row;
  part.layout.sizes[3] -= column;
  return part;
}

// Each item's past, then its new rows, then zeros.
void fill_cache(const Tensor& past, const HeadMatrices& added, std::span<const TokenCounts> counts,
                Tensor& present) {
  const Shape strides = present.shape().strides();
  const size_t row_bytes = added.columns() * size_of(present.type());
  for (int64_t item = 0; item < added.batch(); ++item) {
    const int64_t kept = counts[item].past - counts[item].evicted;
    if (kept > 0)
      copy_strided({1, added.heads(), kept, added.columns()}, past,
                   {item * past.shape().strides()[0], past.shape().strides()}, present,
                   {item * strides[0], strides});
    copy_strided({1, added.heads(), added.rows(), added.columns()}, added.tensor,
                 {added.offset(item, 0, 0), added.layout.strides}, present,
                 {item * strides[0] + kept * strides[2], strides});
    const int64_t filled = kept + added.rows();
    for (int64_t head = item * added.heads(); head < (item + 1) * added.heads(); ++head)
      std::memset(present.mutable_data() + (head * present.dim(2) + filled) * row_bytes, 0,
                  (present.dim(2) - filled) * row_bytes);
  }
}

class GroupQueryAttention final : public Op {
 public:
  explicit GroupQueryAttention(const Operation& operation)
      : heads_(operation.integer("num_heads")),
        key_heads_(operation.integer("kv_num_heads")),
        window_(operation.integer("local_window_size", -1)),
        scale_(operation.real("scale", 0)),
        softcap_(operation.real("softcap", 0)),
        query_norm_(group_query_attention::head_normalization(operation, "q_norm_epsilon")),
        key_norm_(group_query_attention::head_normalization(operation, "k_norm_epsilon")),
        smooths_(operation.integer("smooth_softmax", 0) == 1),
        slides_(operation.flag("sliding_window_cache")),
        rotates_(operation.flag("do_rotary")),
        rotation_(operation.flag("rotary_interleaved")) {
    if (heads_ < 1 || key_heads_ < 1 || heads_ > INT32_MAX)
      throw ModelError("num_heads is {} and kv_num_heads {}", heads_, key_heads_);
    expect_head_groups(heads_, key_heads_);
    if (window_ == 0) throw ModelError("local_window_size is 0");
    if (!operation.flag("causal", true)) throw ModelError("causal = 0 is not supported");
    refuse_attributes(operation, {"qk_output", "kv_cache_bit_width"});
    if (slides_ && window_ < 0) throw ModelError("sliding_window_cache needs a local_window_size");
  }

  Facts infer(InputFacts in) const override {
    refuse_inputs(in, kKeyScale, {"k_scale", "v_scale"});
    refuse_inputs(in, kKeyNorm + 1, {"query_seqlens"});
    require_float_inputs(in, {kKey, kValue, kPastKey, kPastValue, kCosines, kSines, kBias, kSinks,
                              kQueryNorm, kKeyNorm});
    if (in.has(kQueryNorm) != in.has(kKeyNorm))
      throw ModelError("q_norm_weight and k_norm_weight must be given together");
    require_type(in[kQuery], "query", {kFloat32, kFloat16, kBfloat16});
    if (in.has(kKey) != in.has(kValue) || in.has(kPastKey) != in.has(kPastValue))
      throw ModelError("keys and values must be given together");
    if (!in.has(kLastPositions) || !in.has(kTotal))
      throw ModelError("it needs seqlens_k and total_sequence_length");

    const HeadShape query = HeadShape::of("query", shape_of_rank(in[kQuery], "query", 3),
                                          in.has(kKey) ? heads_ : heads_ + 2 * key_heads_);
    if (query.length.is(0) || query.size.is(0))
      throw ModelError("query {} is empty", in[kQuery].shape);
    require_shape(in[kKey], "key", {query.batch, query.length, key_heads_ * query.size});
    require_shape(in[kValue], "value", {query.batch, query.length, key_heads_ * query.size});
    const Dim past = in.has(kPastKey) ? shape_of_rank(in[kPastKey], "past_key", 4)[2] : 0;
    require_shape(in[kPastKey], "past_key", {query.batch, key_heads_, past, query.size});
    require_shape(in[kPastValue], "past_value", {query.batch, key_heads_, past, query.size});
    require_shape(in[kSinks], "head_sink", {heads_});
    require_shape(in[kQueryNorm], "q_norm_weight", {query.size});
    require_shape(in[kKeyNorm], "k_norm_weight", {query.size});
    require_indices(in[kLastPositions], "seqlens_k");
    agreed_size("batch size", query.batch, in[kLastPositions].shape.element_count());

    const Dim total = count_in(in[kTotal], "total_sequence_length", 1);
    if (slides_ && (past - window_).is_negative())
      throw ModelError("a sliding cache of {} cannot hold a window of {}", past, window_);
    if ((total - query.length).is_negative() ||
        (!slides_ && (past + query.length - total).is_negative()))
      throw ModelError("total_sequence_length {} does not fit {} new tokens and a cache of {}",
                       total, query.length, past);
    check_positions_and_bias(in, query, total);
    const Fact present = {in[kQuery].type, Dims{query.batch, key_heads_,
                                                slides_ ? past : max(total, past), query.size}};
    return {
        {in[kQuery].type, Dims{query.batch, query.length, heads_ * query.size}}, present, present};
  }

  void run(Inputs in, Outputs out) const override {
    const std::vector<TokenCounts> counts = token_counts(in);
    const int64_t size = out[0].dim(2) / heads_;
    auto [query, key, value] = operands(in, size);
    if (in.has(kQueryNorm)) {
      query = normalized(query_norm_, query, in[kQueryNorm]);
      key = normalized(key_norm_, key, in[kKeyNorm]);
    }
    if (rotates_) {
      const auto angles = Rotation::angles_at(positions(in, counts), query.dim(0), query.dim(1),
                                              in[kCosines], in[kSines]);
      query = rotation_.applied(query, size, angles);
      key = converted(rotation_.applied(key, size, angles), key.type());
    }
    const auto cache = [&](size_t output, const Tensor& past, const Tensor& added) {
      const int64_t room = past ? past.dim(2) : 0;
      const int64_t rows = slides_ ? room + added.dim(1) : std::max(to_integer(in[kTotal]), room);
      Tensor unwanted;
      if (output >= out.size() || slides_)
        unwanted = Tensor(added.type(), {added.dim(0), key_heads_, rows, size});
      Tensor& present = unwanted ? unwanted : out[output];
      fill_cache(past, head_matrices(added, key_heads_), counts, present);
      if (slides_ && output < out.size()) keep_latest(present, counts, out[output]);
      return head_matrices(converted(present, kFloat32), key_heads_);
    };

    const Tensor result = out[0].type() == kFloat32 ? out[0] : Tensor(kFloat32, out[0].shape());
    AttentionJob batch = {.query = head_matrices(converted(query, kFloat32), heads_),
                          .key = cache(1, in[kPastKey], key),
                          .value = cache(2, in[kPastValue], value),
                          .out = head_matrices(result, heads_),
                          .scale = scale_ != 0 ? scale_ : 1 / std::sqrt(size),
                          .softcap = softcap_};
    if (in.has(kBias)) batch.mask = head_matrices(converted(in[kBias], kFloat32), heads_);
    const Tensor sinks = sink_scores(in);
    batch.sinks = floats_or_null(sinks);
    for (int64_t item = 0; item < query.dim(0); ++item) attend(job_for(batch, item, counts[item]));
    if (out[0].type() != kFloat32) convert(result, out[0]);
  }

  double cost(InputFacts, std::span<const Fact> out) const override {
    const bool known = out.size() > 1 && out[1].shape.has_rank() && out[1].shape[2].is_constant();
    return 4 * estimated_elements(out[0]) * (known ? out[1].shape[2].constant() : 1);
  }

 private:
  using enum group_query_attention::Input;

  static Tensor normalized(const Kernel& norm, const Tensor& x, const Tensor& weight) {
    const Tensor heads = x.reshaped({x.size() / weight.size(), weight.size()});
    return result_of(norm, {heads, weight}).reshaped(x.shape());
  }

  // A smooth softmax is one whose sinks are 0.
  Tensor sink_scores(Inputs in) const {
    if (in.has(kSinks)) return converted(in[kSinks], kFloat32);
    return smooths_ ? Tensor::zeros(kFloat32, {heads_}) : Tensor();
  }

  void check_positions_and_bias(InputFacts in, const HeadShape& query, const Dim& total) const {
    if (rotates_) {
      if (!in.has(kCosines) || !in.has(kSines))
        throw ModelError("do_rotary needs cos_cache and sin_cache");
      Rotation::checked_pairs(in[kCosines], in[kSines], query.size);
      require_type(in[kPositions], "position_ids", {kInt64});
      require_shape(in[kPositions], "position_ids", {query.batch, query.length});
    }
    const SymbolicShape bias = shape_of_rank(in[kBias], "attention_bias", 4);
    if (!may_broadcast_to(bias, Dims{query.batch, heads_, query.length, bias[3]}) ||
        (bias[3] - total).is_negative())
      throw ModelError("attention_bias {} does not fit {} queries and {} keys", bias, query.length,
                       total);
  }

  // A first call has no past, and its sequences may be shorter than the queries.
  static bool is_first_call(Inputs in) { return to_integer(in[kTotal]) == in[kQuery].dim(1); }

  std::vector<TokenCounts> token_counts(Inputs in) const {
    const int64_t longest = to_integer(in[kTotal]);
    const int64_t least = is_first_call(in) ? 1 : in[kQuery].dim(1);
    std::vector<TokenCounts> counts;
    for (const int64_t last : to_integers(in[kLastPositions])) {
      if (last < least - 1 || last >= longest)
        throw InputError("seqlens_k has {}, which is not from {} to {}", last, least - 1,
                         longest - 1);
      const int64_t past = is_first_call(in) ? 0 : last + 1 - least;
      counts.push_back(
          {past, last + 1, slides_ ? evicted_after(past, in[kPastKey].dim(2), window_) : 0});
    }
    return counts;
  }

  void keep_latest(const Tensor& all, std::span<const TokenCounts> counts, Tensor& present) const {
    const int64_t size = present.dim(3);
    std::memset(present.mutable_data(), 0, present.byte_size());
    for (int64_t head = 0; head < present.dim(0) * key_heads_; ++head) {
      const TokenCounts& tokens = counts[head / key_heads_];
      const int64_t first = evicted_after(tokens.total, present.dim(2), window_);
      copy_elements(all, (head * all.dim(2) + first - tokens.evicted) * size, present,
                    head * present.dim(2) * size, (tokens.total - first) * size);
    }
  }

  static Tensor positions(Inputs in, std::span<const TokenCounts> counts) {
    // On a first call only the first is read, and every item of the batch counts on from it.
    if (in.has(kPositions))
      return is_first_call(in) && in[kPositions].size() > 0 ? in[kPositions].view(0, {1})
                                                            : in[kPositions];
    const int64_t length = in[kQuery].dim(1);
    Tensor result(kInt64, {std::ssize(counts), length});
    for (int64_t token = 0; token < result.size(); ++token)
      result.mutable_data<int64_t>()[token] = counts[token / length].past + token % length;
    return result;
  }

  std::array<Tensor, 3> operands(Inputs in, int64_t size) const {
    if (in.has(kKey)) return {in[kQuery], in[kKey], in[kValue]};
    const Tensor& joined = in[kQuery];
    const auto part = [&](int64_t first_head, int64_t heads) {
      Tensor result(joined.type(), {joined.dim(0), joined.dim(1), heads * size});
      copy_along(2, heads * size, joined, first_head * size, result, 0);
      return result;
    };
    return {part(0, heads_), part(heads_, key_heads_), part(heads_ + key_heads_, key_heads_)};
  }

  // It has only the keys that some query sees.
  AttentionJob job_for(const AttentionJob& batch, int64_t item, const TokenCounts& tokens) const {
    const int64_t first = window_ < 0 ? 0 : std::max<int64_t>(0, tokens.past + 1 - window_);
    AttentionJob job = {.query = one_item(batch.query, item),
                        .key = one_item(batch.key, item, first - tokens.evicted),
                        .value = one_item(batch.value, item, first - tokens.evicted),
                        .out = one_item(batch.out, item),
                        .scale = batch.scale,
                        .softcap = batch.softcap,
                        .causal_offset = tokens.past - first,
                        .sinks = batch.sinks};
    job.key.layout.sizes[2] = tokens.total - first;
    job.value.layout.sizes[2] = tokens.total - first;
    if (batch.mask.tensor) job.mask = one_item(batch.mask, item, 0, first);
    if (window_ > 0 && window_ < tokens.total - first) job.window = window_;
    return job;
  }

  int64_t heads_;
  int64_t key_heads_;
  int64_t window_;  // none if negative
  float scale_;
  float softcap_;
  Kernel query_norm_;
  Kernel key_norm_;
  bool smooths_;
  bool slides_;
  bool rotates_;
  Rotation rotation_;
};

}  // namespace

Operation group_query_attention::head_normalization(const Operation& attention,
                                                    std::string_view epsilon) {
  constexpr float kDefaultEpsilon = 1e-6F;
  const float for_both = attention.real("qk_norm_epsilon", kDefaultEpsilon);
  return {"RMSNormalization", {{"epsilon", attention.real(epsilon, for_both)}}};
}

void add_group_query_attention_ops(OpTable& table) {
  table.add<GroupQueryAttention>(
      "com.microsoft.GroupQueryAttention",
      {.inputs = {1, 17},
       .shape_inputs = {6},
       .note = "Causal only. Without quantised caches, query_seqlens and output_qk."});
}

}  // namespace troupe::core
