#include <cmath>
#include <limits>

#include "base/type_dispatch.hpp"
#include "compute/kernels/convert.hpp"
#include "compute/kernels/strided.hpp"
#include "compute/op_table.hpp"
#include "compute/ops/attention/head_shape.hpp"
#include "compute/ops/checks.hpp"

namespace troupe::core {
namespace {

// What is added to the scores.
Tensor additive_mask(const Tensor& mask, ElementType type) {
  if (mask.type() != kBool) return converted(mask, type);
  Tensor result(type, mask.shape());
  with_float_type(type, [&]<class T>() {
    constexpr T kAdded[] = {-std::numeric_limits<T>::infinity(), 0};
    std::ranges::transform(mask.elements<uint8_t>(), result.mutable_data<T>(),
                           [&](uint8_t visible) { return kAdded[visible != 0 ? 1 : 0]; });
  });
  return result;
}

// The past, if there is one, and then the new rows.
void append_rows(const Tensor& past, const HeadMatrices& fresh, Tensor& present) {
  const int64_t past_rows = past ? past.dim(2) : 0;
  if (past) copy_along(2, past_rows, past, 0, present, 0);
  copy_strided(fresh.layout.sizes, fresh.tensor, {0, fresh.layout.strides}, present,
               {past_rows * present.dim(3), present.shape().strides()});
}

class Attention final : public Op {
 public:
  explicit Attention(const Operation& operation)
      : query_heads_(operation.integer("q_num_heads", 0)),
        key_heads_(operation.integer("kv_num_heads", 0)),
        softcap_(operation.real("softcap", 0)),
        is_causal_(operation.flag("is_causal")),
        pads_mask_(operation.version >= 24) {
    if (operation.has("scale")) scale_ = operation.real("scale");
    const int64_t mode = operation.integer("qk_matmul_output_mode", 0);
    if (mode < 0 || mode > static_cast<int64_t>(ScoreStage::kWeights))
      throw ModelError("qk_matmul_output_mode is {}, not 0 to 3", mode);
    stage_ = static_cast<ScoreStage>(mode);
  }

  Facts infer(InputFacts in) const override {
    require_float_inputs(in, {kKey, kPastKey});
    if (!is_float(in[kValue].type)) refuse_type(in[kValue].type);
    if (in.has(kPastKey) != in.has(kPastValue))
      throw ModelError("past_key and past_value go together");
    if (in.has(kPastValue) && in[kPastValue].type != in[kValue].type)
      throw ModelError("past_value is {}, but V is {}", in[kPastValue].type, in[kValue].type);

    HeadShape query = HeadShape::of("Q", in[kQuery].shape, query_heads_);
    const HeadShape key = with_past(HeadShape::of("K", in[kKey].shape, key_heads_), in[kPastKey]);
    const HeadShape value =
        with_past(HeadShape::of("V", in[kValue].shape, key_heads_), in[kPastValue]);
    query.batch = agreed_size("batch", query.batch, agreed_size("batch", key.batch, value.batch));
    agreed_size("head size", query.size, key.size);
    expect_head_groups(query.heads, agreed_size("heads", key.heads, value.heads));
    const Dim keys = agreed_size("number of keys", key.length, value.length);
    const HeadShape scores = {query.batch, query.heads, query.length, keys};
    if (in.has(kMask)) check_mask(in[kMask], scores);
    if (in.has(kKeyCounts) && (in[kKeyCounts].type != kInt64 ||
                               differ(in[kKeyCounts].shape.element_count(), query.batch)))
      throw ModelError("nonpad_kv_seqlen is {}, not int64[{}]", in[kKeyCounts], query.batch);

    const HeadShape out = {query.batch, query.heads, query.length, value.size};
    const ElementType type = in[kQuery].type;
    Fact result = {type};
    if (in[kQuery].shape.has_rank())
      result.shape = in[kQuery].shape.rank() == 3 ? out.joined() : out.split();
    return {result, {type, key.split()}, {in[kValue].type, value.split()}, {type, scores.split()}};
  }

  void run(Inputs in, Outputs out) const override {
    const ElementType type = in[kQuery].type();
    AttentionJob job = {.query = head_matrices(in[kQuery], query_heads_),
                        .key = all_rows(in[kKey], in[kPastKey], out, 1),
                        .value = all_rows(in[kValue], in[kPastValue], out, 2),
                        .out = head_matrices(out[0], query_heads_),
                        .softcap = softcap_,
                        .zeroed = ZeroedQueries::kThoseThatSeeNoKey,
                        .stage = stage_};
    job.value.tensor = converted(job.value.tensor, type);
    job.scale = scale_ ? *scale_ : 1 / std::sqrt(std::max<int64_t>(job.key.columns(), 1));
    if (in.has(kMask)) {
      const bool repeats = !pads_mask_ || in[kMask].rank() == 0;
      job.mask = mask_matrices(additive_mask(in[kMask], type), repeats ? job.key.rows() : 1);
    }
    if (is_causal_) job.causal_offset = in.has(kPastKey) ? in[kPastKey].dim(2) : 0;
    if (in.has(kKeyCounts)) job.key_counts = in[kKeyCounts].data<int64_t>();
    if (out.size() > 3) job.scores = out[3];
    attend(std::move(job));
  }

  double cost(InputFacts in, std::span<const Fact> out) const override {
    const Dim keys = with_past(HeadShape::of("K", in[kKey].shape, key_heads_), in[kPastKey]).length;
    return 2 * (estimated_elements(in[kQuery]) + estimated_elements(out[0])) *
           (keys.is_constant() ? keys.constant() : 1);
  }

 private:
  enum Input : size_t { kQuery, kKey, kValue, kMask, kPastKey, kPastValue, kKeyCounts };

  static HeadShape with_past(const HeadShape& fresh, const Fact& past) {
    if (past.is_none()) return fresh;
    if (past.shape.has_rank() && past.shape.rank() != 4)
      throw ModelError("the past {} does not have 4 axes", past.shape);
    const HeadShape before = HeadShape::of("the past", past.shape, 0);
    return {agreed_size("batch", fresh.batch, before.batch),
            agreed_size("heads", fresh.heads, before.heads), before.length + fresh.length,
            agreed_size("head size", fresh.size, before.size)};
  }

  static void check_mask(const Fact& mask, HeadShape scores) {
    if (mask.type != kBool && !is_float(mask.type) && !is_integer(mask.type))
      refuse_type(mask.type);
    if (!mask.shape.has_rank() || mask.shape.rank() == 0) return;
    const SymbolicShape whole = scores.split();
    const bool too_long = (scores.size - mask.shape[-1]).is_negative() && differ(mask.shape[-1], 1);
    scores.size = mask.shape[-1];
    if (too_long || !may_broadcast_to(mask.shape, scores.split()))
      throw ModelError("attn_mask {} does not broadcast to the scores {}", mask.shape, whole);
  }

  // Past and new keys or values, which are also an output if the node has that.
  HeadMatrices all_rows(const Tensor& fresh, const Tensor& past, Outputs out, size_t output) const {
    HeadMatrices rows = head_matrices(fresh, key_heads_);
    if (!past && out.size() <= output) return rows;
    Shape shape = rows.layout.sizes;
    shape[2] += past ? past.dim(2) : 0;
    Tensor present = out.size() > output ? out[output] : Tensor(fresh.type(), shape);
    if (present.size() > 0) append_rows(past, rows, present);
    return head_matrices(present, key_heads_);
  }

  int64_t query_heads_;
  int64_t key_heads_;
  std::optional<float> scale_;
  float softcap_;
  bool is_causal_;
  bool pads_mask_;  // also one of a single key, which otherwise broadcasts
  ScoreStage stage_;
};

}  // namespace

void add_attention_ops(OpTable& table) {
  table.add<Attention>(
      "Attention", {.since = 23,
                    .inputs = {3, 7},
                    .traits = kWidens,
                    .note = "A key that `is_causal`, `nonpad_kv_seqlen` or a mask of false or "
                            "minus infinity hides is ignored with its value, even if they are NaN. "
                            "A query that sees no key gives zeros. Softmax is computed in the "
                            "inputs' precision, and at least in float32."});
}

}  // namespace troupe::core
