#include "compute/op_table.hpp"
#include "compute/ops/attention/head_shape.hpp"
#include "compute/ops/checks.hpp"

namespace troupe::core {
namespace {

// FusedAttention(query, key, value, mask) = softmax(scale * query x key + mask) x value, with the
// broadcasting of MatMul and Add. So the keys are columns. Each operand and the result may have a
// Transpose absorbed, and consecutive heads may share keys and values.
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
  }

  Facts infer(InputFacts in) const override {
    require_float_inputs(in, {1, 2, 3});
    int64_t rank = 0;
    for (size_t i = 0; i < in.size(); ++i) {
      if (!in.has(i)) continue;
      if (!in[i].shape.has_rank()) return {{in[0].type}};
      if (in[i].shape.rank() > 4 || (i < 3 && in[i].shape.rank() < 2))
        throw ModelError("input {} is {}, which is not matrices by head and batch", i, in[i]);
      rank = std::max(rank, in[i].shape.rank());
    }
    const HeadShape query = as_heads(orders_[0].of(in[0].shape));
    const HeadShape key = as_heads(orders_[1].of(in[1].shape));
    const HeadShape value = as_heads(orders_[2].of(in[2].shape));
    agreed_size("head size", query.size, key.length);
    const Dim keys = agreed_size("number of keys", key.size, value.length);
    const Dim key_heads = agreed_size("heads", key.heads, value.heads);
    const Dim heads = key_heads * group_;
    if (key_heads.is_constant() && !heads.is_constant())
      throw LimitError("{} groups of {} heads are too many", key_heads, group_);

    SymbolicShape shape =
        broadcast(Dims{query.batch, query.heads, query.length, keys}, Dims{key.batch, heads, 1, 1});
    if (in.has(3)) shape = broadcast(shape, in[3].shape);
    if (differ(shape[3], keys))
      throw ModelError("the mask {} is for more than {} keys", in[3].shape, keys);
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
                        .zeroed = zeroed_};
    std::swap(job.key.layout.sizes[2], job.key.layout.sizes[3]);
    std::swap(job.key.layout.strides[2], job.key.layout.strides[3]);
    if (in.has(3)) job.mask = mask_matrices(in[3], job.key.rows());
    attend(std::move(job));
  }

  double cost(InputFacts in, std::span<const Fact> out) const override {
    const SymbolicShape key = orders_[1].of(in[1].shape);
    const bool known = key.has_rank() && key[-1].is_constant();
    return 2 * (estimated_elements(in[0]) + estimated_elements(out[0])) *
           (known ? key[-1].constant() : 1);
  }

 private:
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
};

}  // namespace

void add_fused_attention_ops(OpTable& table) {
  table.add<FusedAttention>("troupe.FusedAttention", {.inputs = {3, 4}, .traits = kWidens});
}

}  // namespace troupe::core
