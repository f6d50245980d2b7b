// PagedAttention(table, query, key, value, sinks) is causal attention in a decoder's step. It keeps
// the rows' keys and values in the pages that the table names.
//
// Queries, keys, values and the result are [rows, heads, size], perhaps after axes of size 1, and
// each input may have a Transpose absorbed. Without values, they are the first "value_size"
// elements of the keys, as in a latent cache. "page_type" numbers the type of a page's elements.

#include "compute/ops/attention/paged_attention.hpp"

#include <cmath>

#include "compute/kernels/attend_pages.hpp"
#include "compute/kernels/axis_order.hpp"
#include "compute/op_table.hpp"
#include "compute/ops/attention/head_shape.hpp"
#include "compute/ops/checks.hpp"
#include "compute/ops/floats_or_null.hpp"

namespace troupe::core {
namespace {

class PagedAttention final : public Op {
 public:
  using enum paged_attention::Input;

  explicit PagedAttention(const Operation& operation)
      : orders_{AxisOrder(operation, "query_perm"), AxisOrder(operation, "key_perm"),
                AxisOrder(operation, "value_perm")},
        page_type_(element_type_numbered(operation.integer("page_type", int64_t(kFloat32)))),
        value_size_(operation.integer("value_size", 0)),
        window_(operation.integer("window", 0)),
        scale_(operation.real("scale")),
        softcap_(operation.real("softcap", 0)) {
    if (page_type_ != kFloat32 && page_type_ != kFloat16 && page_type_ != kInt8)
      throw ModelError("pages cannot hold {}", page_type_);
    if (window_ < 0 || !std::ranges::all_of(orders_, &AxisOrder::keeps_last_axis))
      throw ModelError("its window or an order of axes is not valid");
  }

  Facts infer(InputFacts in) const override {
    require_type(in[kTable], "the page table", {kInt32});
    for (const size_t input : {kQuery, kKey, kValue, kSinks})
      require_type(in[input], "an operand", {kFloat32, kFloat16, kBfloat16});
    const SymbolicShape query = shape_of(in, kQuery);
    const SymbolicShape key = shape_of(in, kKey);
    const SymbolicShape value = in.has(kValue) ? shape_of(in, kValue) : key;
    agreed_size("head size", query[-1], key[-1]);
    expect_head_groups(query[-2], agreed_size("heads", key[-2], value[-2]));
    require_shape(in[kSinks], "sinks", {query[-2]});
    if (!in.has(kValue) && (value_size_ < 1 || (key[-1] - value_size_).is_negative()))
      throw ModelError("keys of size {} hold no values of size {}", key[-1], value_size_);

    Dims dims = query.dims();
    dims[dims.size() - 3] = agreed_size("rows", query[-3], agreed_size("rows", key[-3], value[-3]));
    dims.back() = in.has(kValue) ? value[-1] : value_size_;
    return {{in[kQuery].type, dims}};
  }

  void run(Inputs in, Outputs out) const override {
    attend_pages({.format = {page_type_, in[kKey].dim(-1), out[0].dim(-1), !in.has(kValue)},
                  .table = page_table_in(in[kTable], out[0].dim(-3)),
                  .query = vectors_of(in, kQuery),
                  .key = vectors_of(in, kKey),
                  .value = in.has(kValue) ? vectors_of(in, kValue) : HeadVectors(),
                  .sinks = floats_or_null(in[kSinks]),
                  .out = out[0].mutable_data<float>(),
                  .scale = scale_,
                  .softcap = softcap_,
                  .window = window_},
                 store_);
  }

  double cost(InputFacts in, std::span<const Fact> out) const override {
    // The lengths are data.
    constexpr double kUsualKeys = 512;
    return 2 * (estimated_elements(in[kQuery]) + estimated_elements(out[0])) * kUsualKeys;
  }

  int64_t page_bytes(InputFacts in) const override {
    const SymbolicShape key = shape_of(in, kKey);
    const int64_t value_size = in.has(kValue) ? in[kValue].shape[-1].constant() : value_size_;
    return key[-2].constant() *
           PageFormat{page_type_, key[-1].constant(), value_size, !in.has(kValue)}.bytes();
  }

 private:
  SymbolicShape shape_of(InputFacts in, size_t input) const {
    if (!in[input].shape.has_rank()) throw ModelError("the rank of input {} is not known", input);
    const SymbolicShape shape = orders_[input - kQuery].of(in[input].shape);
    if (shape.rank() < 3 || differ(shape.product(0, shape.rank() - 3), 1))
      throw ModelError("input {} is {}, not [rows,heads,size]", input, shape);
    return shape;
  }

  HeadVectors vectors_of(Inputs in, size_t input) const {
    const int64_t rank = in[input].rank();
    const auto [sizes, strides] = orders_[input - kQuery].of(in[input].shape(), rank);
    return {in[input].data<float>(), sizes[rank - 2], strides[rank - 3], strides[rank - 2]};
  }

  AxisOrder orders_[3];
  ElementType page_type_;
  int64_t value_size_;
  int64_t window_;
  float scale_;
  float softcap_;
  mutable PageStore store_;
};

}  // namespace

void add_paged_attention_ops(OpTable& table) {
  table.add<PagedAttention>("troupe.PagedAttention",
                            {.inputs = {3, 5}, .traits = kWidens | kNeverFolded | kKeepsState});
}

}  // namespace troupe::core
