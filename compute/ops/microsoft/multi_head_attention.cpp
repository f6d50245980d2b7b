#include <cmath>

#include "base/numbers.hpp"
#include "compute/kernels/strided.hpp"
#include "compute/op_table.hpp"
#include "compute/ops/attention/head_shape.hpp"
#include "compute/ops/checks.hpp"
#include "compute/ops/composition.hpp"
#include "compute/ops/microsoft/unsupported.hpp"

namespace troupe::core {
namespace {

class MultiHeadAttention final : public Op {
 public:
  explicit MultiHeadAttention(const Operation& operation)
      : heads_(operation.integer("num_heads")),
        scale_(operation.real("scale", 0)),
        padding_score_(operation.real("mask_filter_value", kDefaultPaddingScore)),
        is_causal_(operation.flag("unidirectional")) {
    if (heads_ < 1) throw ModelError("num_heads is {}", heads_);
  }

  Facts infer(InputFacts in) const override {
    refuse_inputs(in, kPastValue + 1, {"past_sequence_length", "cache_indirection"});
    if (!in.has(kKey) || !in.has(kValue))
      throw ModelError("packed keys and values are not supported");
    if (in.has(kPastKey) != in.has(kPastValue))
      throw ModelError("past_key and past_value must be given together");
    require_type(in[kQuery], "query", {kFloat32, kFloat16, kBfloat16});
    require_type_of_first(in, {kKey, kValue, kBias, kScoreBias, kPastKey, kPastValue});
    const HeadShape query = HeadShape::of("query", shape_of_rank(in[kQuery], "query", 3), heads_);
    const HeadShape key = HeadShape::of("key", in[kKey].shape, heads_);
    const HeadShape value = HeadShape::of("value", in[kValue].shape, heads_);
    const Dim batch =
        agreed_size("batch size", query.batch, agreed_size("batch size", key.batch, value.batch));
    agreed_size("heads", agreed_size("heads", heads_, key.heads), value.heads);
    const Dim size = agreed_size("head size", query.size, key.size);
    const Dim past = in.has(kPastKey) ? shape_of_rank(in[kPastKey], "past_key", 4)[2] : 0;
    const Dim total = past + agreed_size("number of keys", key.length, value.length);
    require_shape(in[kPastKey], "past_key", {batch, heads_, past, size});
    require_shape(in[kPastValue], "past_value", {batch, heads_, past, value.size});
    require_shape(in[kBias], "bias", {heads_ * (2 * size + value.size)});

    const SymbolicShape bias = shape_of_rank(in[kScoreBias], "attention_bias", 4);
    if (!may_broadcast_to(bias, Dims{batch, heads_, query.length, total}))
      throw ModelError("attention_bias {} does not fit {} queries and {} keys", bias, query.length,
                       total);
    if (in[kPadding].shape.has_rank()) {
      require_indices(in[kPadding], "key_padding_mask");
      const int64_t rank = in[kPadding].shape.rank();
      Dims expected = {batch};
      if (rank > 2) expected.push_back(query.length);
      if (rank > 1) expected.push_back(total);
      require_shape(in[kPadding], "key_padding_mask", expected);
    }
    const ElementType type = in[kQuery].type;
    return {{type, Dims{batch, query.length, heads_ * value.size}},
            {type, Dims{batch, heads_, total, size}},
            {type, Dims{batch, heads_, total, value.size}}};
  }

  void run(Inputs in, Outputs out) const override {
    const int64_t width = in[kQuery].dim(2);
    const auto cache = [&](size_t output, const Tensor& past, const HeadMatrices& added) {
      if (output >= out.size() && !past) return added;
      const int64_t kept = past ? past.dim(2) : 0;
      Tensor present =
          output < out.size()
              ? out[output]
              : Tensor(kFloat32, {added.batch(), heads_, kept + added.rows(), added.columns()});
      if (past) copy_along(2, kept, past, 0, present, 0);
      copy_strided(added.layout.sizes, added.tensor, {0, added.layout.strides}, present,
                   {kept * added.columns(), present.shape().strides()});
      return head_matrices(present, heads_);
    };
    AttentionJob job = {.query = biased(in[kQuery], in[kBias], 0),
                        .key = cache(1, in[kPastKey], biased(in[kKey], in[kBias], width)),
                        .value = cache(2, in[kPastValue], biased(in[kValue], in[kBias], 2 * width)),
                        .out = head_matrices(out[0], heads_),
                        .scale = scale_ != 0 ? scale_ : 1 / std::sqrt(width / heads_)};
    if (is_causal_ && job.query.rows() > 1)
      job.causal_offset = in.has(kPastKey) ? in[kPastKey].dim(2) : 0;
    Tensor mask = in[kScoreBias];
    if (in.has(kPadding)) {
      const Tensor padding = padding_scores(in[kPadding], job.key.rows());
      mask = mask ? result_of(add_, {mask, padding}) : padding;
    }
    if (mask) job.mask = mask_matrices(mask, job.key.rows());
    attend(std::move(job));
  }

  double cost(InputFacts in, std::span<const Fact> out) const override {
    const SymbolicShape& keys = out.size() > 1 ? out[1].shape : in[kKey].shape;
    const bool known = keys.has_rank() && keys[-2].is_constant();
    return 4 * estimated_elements(out[0]) * (known ? keys[-2].constant() : 1);
  }

 private:
  enum Input : size_t { kQuery, kKey, kValue, kBias, kPadding, kScoreBias, kPastKey, kPastValue };
  static constexpr float kDefaultPaddingScore = -10000;

  // Keys and values that come by head are from a KV cache, and have had their bias.
  HeadMatrices biased(const Tensor& x, const Tensor& biases, int64_t first) const {
    if (!biases || x.rank() == 4) return head_matrices(x, heads_);
    return head_matrices(result_of(add_, {x, biases.view(first, {x.dim(2)})}), heads_);
  }

  // From each item's number of keys, or from a flag for each key.
  Tensor padding_scores(const Tensor& padding, int64_t keys) const {
    Tensor scores(kFloat32, {padding.dim(0), 1, padding.rank() == 3 ? padding.dim(1) : 1, keys});
    for (int64_t i = 0; i < scores.size(); ++i) {
      const bool is_seen = padding.rank() == 1 ? i % keys < integer_at(padding, i / keys)
                                               : integer_at(padding, i) > 0;
      scores.mutable_data<float>()[i] = is_seen ? 0 : padding_score_;
    }
    return scores;
  }

  int64_t heads_;
  float scale_;
  float padding_score_;
  bool is_causal_;
  Kernel add_{{"Add"}};
};

}  // namespace

void add_multi_head_attention_ops(OpTable& table) {
  table.add<MultiHeadAttention>(
      "com.microsoft.MultiHeadAttention",
      {.inputs = {1, 10},
       .traits = kWidens,
       .note =
           "Without packed inputs, a shared cache buffer, cache_indirection and the output qk."});
}

}  // namespace troupe::core
