#include "compute/ops/attention/fused_attention.hpp"

#include "base/numbers.hpp"
#include "base/type_dispatch.hpp"
#include "compute/op_table.hpp"
#include "compute/ops/attention/head_shape.hpp"
#include "compute/ops/checks.hpp"

namespace troupe::core {
namespace {

using namespace fused_attention;

// FusedAttention(query, key, value, mask) = softmax(scale * query x key + mask) x value, with the
// broadcasting of MatMul and Add. So the keys are columns. Each operand and the result may have a
// Transpose absorbed, and consecutive heads may share keys and values. Keys and values from
// key_count on are only room, and are never read.
//
// With `unfused_type` it stands in for the nodes of a graph in that type; see UnfusedGraph. It may
// then have several masks, each with a MaskRule in `mask_rules`.
class FusedAttention final : public Op {
 public:
  explicit FusedAttention(const Operation& operation)
      : orders_{AxisOrder(operation, "query_perm"), AxisOrder(operation, "key_perm"),
                AxisOrder(operation, "value_perm")},
        out_order_(operation, "out_perm"),
        scale_(operation.real("scale", 1)),
        softcap_(operation.real("softcap", 0)),
        group_(operation.integer("group", 1)),
        zeroed_(operation.flag("zero_nans") ? ZeroedQueries::kThoseWithNaN : ZeroedQueries::kNone) {
    if (!out_order_.keeps_last_axis() || group_ < 1)
      throw ModelError("out_perm or group is not valid");
    if (!operation.has("unfused_type")) return;
    graph_ = {.query_scale = operation.real("query_scale", 1),
              .type = element_type_numbered(operation.integer("unfused_type"))};
    if (!is_float(graph_->type)) refuse_type(graph_->type);
    for (const int64_t rule : operation.integers("mask_rules")) {
      if (rule < 0 || rule > static_cast<int64_t>(MaskRule::kMaximum))
        throw ModelError("there is no mask rule {}", rule);
      rules_.push_back(static_cast<MaskRule>(rule));
    }
  }

  Facts infer(InputFacts in) const override {
    require_float_inputs(in, {kKey, kValue, kFirstMask, kFirstMask + 1, kFirstMask + 2});
    if (in.has(kKeyCount)) require_one_element(in[kKeyCount], "key_count");
    if (!graph_ && (in.has(kFirstMask + 1) || in.has(kFirstMask + 2)))
      throw ModelError("it has several masks, but no unfused_type");
    int64_t rank = 0;
    for (size_t i = 0; i < kKeyCount; ++i) {
      if (!in.has(i)) continue;
      if (!in[i].shape.has_rank()) return {{in[0].type}};
      if (in[i].shape.rank() > 4 || (i < kFirstMask && in[i].shape.rank() < 2))
        throw ModelError("input {} is {}, which is not matrices by head and batch", i, in[i]);
      rank = std::max(rank, in[i].shape.rank());
    }
    const HeadShape query = as_heads(orders_[0].of(in[0].shape));
    const HeadShape key = as_heads(orders_[1].of(in[1].shape));
    const HeadShape value = as_heads(orders_[2].of(in[2].shape));
    agreed_size("head size", query.size, key.length);
    const Dim key_heads = agreed_size("heads", key.heads, value.heads);
    const Dim heads = key_heads * group_;
    if (key_heads.is_constant() && !heads.is_constant())
      throw LimitError("{} groups of {} heads are too many", key_heads, group_);

    SymbolicShape shape = broadcast(Dims{query.batch, query.heads, query.length, key.size},
                                    Dims{key.batch, heads, 1, 1});
    for (size_t i = kFirstMask; i < kKeyCount; ++i)
      if (in.has(i)) shape = broadcast(shape, in[i].shape);
    agreed_size("number of keys", shape[3], value.length);
    Dims dims = broadcast(shape, Dims{value.batch, 1, 1, 1}).dims();
    dims.back() = value.size;
    return {{in[0].type, out_order_.of(Dims(dims.end() - rank, dims.end()))}};
  }

  void run(Inputs in, Outputs out) const override {
    AttentionJob job = {.query = {in[0], orders_[0].of(in[0].shape(), 4)},
                        .key = {in[1], orders_[1].of(in[1].shape(), 4)},
                        .value = {in[2], orders_[2].of(in[2].shape(), 4)},
                        .out = {out[0], back_order_.of(out[0].shape(), 4)},
                        .scale = scale_,
                        .softcap = softcap_,
                        .zeroed = zeroed_,
                        .graph = graph_};
    std::swap(job.key.layout.sizes[2], job.key.layout.sizes[3]);
    std::swap(job.key.layout.strides[2], job.key.layout.strides[3]);
    // A mask may stretch a single key, whose stride is 0, over all values.
    job.key.layout.sizes[2] = job.value.layout.sizes[2] = key_count(in, job.value.rows());
    add_masks(in, job);
    attend(std::move(job));
  }

  double cost(InputFacts in, std::span<const Fact> out) const override {
    const SymbolicShape key = orders_[1].of(in[1].shape);
    const bool known = key.has_rank() && key[-1].is_constant();
    return 2 * (estimated_elements(in[0]) + estimated_elements(out[0])) *
           (known ? key[-1].constant() : 1);
  }

 private:
  static int64_t key_count(Inputs in, int64_t capacity) {
    const int64_t count = in.has(kKeyCount) ? to_integer(in[kKeyCount]) : capacity;
    if (count < 0 || count > capacity)
      throw ModelError("there are {} keys, with room for {}", count, capacity);
    return count;
  }

  // The job's own mask costs no pass over the scores, so the last becomes that if it is added.
  void add_masks(Inputs in, AttentionJob& job) const {
    std::vector<AppliedMask> steps;
    for (size_t i = 0; kFirstMask + i < kKeyCount; ++i)
      if (in.has(kFirstMask + i))
        steps.push_back({i < rules_.size() ? rules_[i] : MaskRule::kAdd,
                         mask_matrices(in[kFirstMask + i], job.key.rows())});
    if (!steps.empty() && steps.back().rule == MaskRule::kAdd) {
      job.mask = std::move(steps.back().mask);
      steps.pop_back();
    }
    if (job.graph) job.graph->steps = std::move(steps);
  }

  static HeadShape as_heads(const SymbolicShape& shape) {
    Dims dims = shape.dims();
    dims.insert(dims.begin(), 4 - dims.size(), 1);
    return {dims[0], dims[1], dims[2], dims[3]};
  }

  AxisOrder orders_[3];
  AxisOrder out_order_;
  AxisOrder back_order_ = out_order_.inverse();
  float scale_;
  float softcap_;
  int64_t group_;
  ZeroedQueries zeroed_;
  std::optional<UnfusedGraph> graph_;
  std::vector<MaskRule> rules_;
};

}  // namespace

void add_fused_attention_ops(OpTable& table) {
  table.add<FusedAttention>("troupe.FusedAttention",
                            {.inputs = {kFirstMask, kKeyCount + 1}, .traits = kWidens});
}

}  // namespace troupe::core
