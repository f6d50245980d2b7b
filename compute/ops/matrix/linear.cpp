// Products with a constant right operand, which is packed once. Rewrites make these.

#include <algorithm>
#include <array>

#include "compute/kernels/gemm.hpp"
#include "compute/kernels/narrow_panels.hpp"
#include "compute/kernels/strided.hpp"
#include "compute/op_table.hpp"
#include "compute/ops/checks.hpp"
#include "compute/ops/floats_or_null.hpp"
#include "compute/ops/matrix/packed_matrix.hpp"

namespace troupe::core {
namespace {

// The shape of x times a packed matrix, plus an optional bias.
SymbolicShape linear_shape(const Fact& x, const Fact& packed, const Fact& bias, int64_t columns) {
  expect_packable(x);
  const Dim depth = depth_of_packed(packed, columns);
  if (!bias.is_none() && (bias.type != x.type || differ(bias.shape.element_count(), columns)))
    throw ModelError("{} is not a bias for {} columns of {}", bias, columns, x.type);
  if (!x.shape.has_rank()) return {};
  if (x.shape.rank() == 0 || differ(x.shape[-1], depth))
    throw ModelError("cannot multiply {} by [{},{}]", x.shape, depth, columns);
  Dims dims = x.shape.dims();
  dims.back() = columns;
  return dims;
}

Product linear_product(const Tensor& x, const Tensor& packed, Tensor& out,
                       const Epilogue& epilogue) {
  Product product = packed_product(x.data<float>(), out.size() / out.dim(-1), x.dim(-1), packed,
                                   out.dim(-1), out.mutable_data<float>());
  product.epilogue = epilogue;
  return product;
}

double linear_cost(const Fact& x, int64_t columns) {
  return 2 * estimated_elements(x) * columns;
}

// Linear(x, packed, bias, residual) = activation(scale * x packed + bias + residual).
class Linear final : public Op {
 public:
  explicit Linear(const Operation& operation)
      : columns_(checked_columns(operation.integer("columns"))),
        scale_(operation.real("scale", 1)),
        activation_(checked_activation(operation.integer("activation", 0))) {}

  Facts infer(InputFacts in) const override {
    require_type_of_first(in, {3});
    SymbolicShape shape = linear_shape(in[0], in[1], in[2], columns_);
    if (in.has(3)) shape = broadcast(shape, in[3].shape);
    if (shape.has_rank() && differ(shape[-1], columns_))
      throw ModelError("the residual {} has more than {} columns", in[3], columns_);
    return {{in[0].type, shape}};
  }

  void run(Inputs in, Outputs out) const override {
    Epilogue epilogue = {
        .scale = scale_, .column_bias = floats_or_null(in[2]), .activation = activation_};
    if (!in.has(3)) return multiply(linear_product(in[0], in[1], out[0], epilogue));

    // The sum broadcasts as Add's would, though nearly always nothing needs repeating.
    const bool repeats = in[3].size() != out[0].size();
    if (repeats) expand(in[3], out[0]);
    epilogue.residual = (repeats ? out[0] : in[3]).data<float>();
    Shape rows = out[0].shape();
    rows[rows.rank() - 1] = in[0].dim(-1);
    multiply(linear_product(in[0].shape() == rows ? in[0] : expanded(in[0], rows), in[1], out[0],
                            epilogue));
  }

  double cost(InputFacts in, std::span<const Fact>) const override {
    return linear_cost(in[0], columns_);
  }

 private:
  int64_t columns_;
  float scale_;
  Activation activation_;
};

// LinearGroup(x, packed, bias, packed, bias, ...): several Linears of one input, such as queries,
// keys and values. With "gated" there are two, and the one output is their element-wise product.
class LinearGroup final : public Op {
 public:
  explicit LinearGroup(const Operation& operation)
      : columns_(operation.integers("columns")),
        scales_(operation.reals("scales")),
        gated_(operation.flag("gated")) {
    std::ranges::for_each(columns_, checked_columns);
    for (const int64_t number : operation.integers("activations"))
      activations_.push_back(checked_activation(number));
    const size_t count = columns_.size();
    if (count > kMostGroupedLayers || scales_.size() != count || activations_.size() != count ||
        (gated_ ? count != 2 || columns_[0] != columns_[1]
                : std::cmp_not_equal(count, operation.output_count)))
      throw ModelError("its attributes do not describe a group of {} products", count);
  }

  Facts infer(InputFacts in) const override {
    Facts facts;
    for (size_t i = 0; i < columns_.size(); ++i)
      facts.push_back({in[0].type, linear_shape(in[0], in[1 + 2 * i], in[2 + 2 * i], columns_[i])});
    if (gated_) facts.pop_back();
    return facts;
  }

  void run(Inputs in, Outputs out) const override {
    std::array<Product, kMostGroupedLayers> products;
    for (size_t i = 0; i < columns_.size(); ++i) {
      const Epilogue epilogue = {.scale = scales_[i],
                                 .column_bias = floats_or_null(in[2 + 2 * i]),
                                 .activation = activations_[i]};
      products[i] = linear_product(in[0], in[1 + 2 * i], out[gated_ ? 0 : i], epilogue);
    }
    Tensor gate;
    if (gated_) {
      gate = Tensor(kFloat32, out[0].shape());
      products[0].out = gate.mutable_data<float>();
      products[1].epilogue.gate = gate.data<float>();
    }
    multiply(std::span(products.data(), columns_.size()));
  }

  double cost(InputFacts in, std::span<const Fact>) const override {
    double total = 0;
    for (const int64_t columns : columns_) total += linear_cost(in[0], columns);
    return total;
  }

 private:
  std::vector<int64_t> columns_;
  std::vector<float> scales_;
  std::vector<Activation> activations_;
  bool gated_;
};

}  // namespace

void add_linear_ops(OpTable& table) {
  table.add<Linear>("troupe.Linear", {.inputs = {2, 4}, .traits = kWidens});
  table.add<LinearGroup>("troupe.LinearGroup",
                         {.inputs = {2, 1 + 2 * kMostGroupedLayers}, .traits = kWidens});
}

}  // namespace troupe::core
