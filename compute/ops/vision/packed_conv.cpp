// What rewrites make of a Conv with constant filters. Beside Conv's attributes these have `method`,
// `filter_shape` (that of the filters before packing) and `activation`.
//
//   packed = troupe.PackFilters(W)
//   Y = troupe.PackedConv(X, packed, B?, factors?, shifts?)
//   Y = troupe.ResidualConv(residual, X, packed, B?, factors?, shifts?)
//
// X and Y are channels-last. Y may take the residual's memory.

#include "base/type_dispatch.hpp"
#include "compute/kernels/packed_convolution.hpp"
#include "compute/kernels/window_rule.hpp"
#include "compute/op_table.hpp"
#include "compute/ops/checks.hpp"
#include "compute/ops/floats_or_null.hpp"

namespace troupe::core {
namespace {

const ConvolutionMethod& method_of(const Operation& operation) {
  const ConvolutionMethod* methods[] = {&patch_method(), &depthwise_method(), &winograd_method(2),
                                        &winograd_method(4)};
  return *methods[operation.choice("method", {"patches", "depthwise", "winograd2", "winograd4"})];
}

// What both operators know of the filters.
struct FilterLayout {
  explicit FilterLayout(const Operation& operation)
      : rule(operation), method(method_of(operation)), plain(operation.integers("filter_shape")) {
    if (plain.rank() < 3 || plain.element_count() == 0 || plain[0] % rule.groups() != 0)
      throw ModelError("the filters {} in {} groups cannot be packed", plain, rule.groups());
    packed = method.packed_shape(plain, rule.groups());
  }

  ConvolutionRule rule;
  const ConvolutionMethod& method;
  Shape plain;
  Shape packed;
};

class PackFilters final : public Op {
 public:
  explicit PackFilters(const Operation& operation) : filters_(operation) {}

  Facts infer(InputFacts in) const override {
    if (in[0].type != kFloat32) refuse_type(in[0].type);
    require_shape(in[0], "W", SymbolicShape(filters_.plain).dims());
    return {{kFloat32, filters_.packed}};
  }

  void run(Inputs in, Outputs out) const override {
    filters_.method.pack(in[0], filters_.rule.groups(), out[0]);
  }

 private:
  FilterLayout filters_;
};

class PackedConv final : public Op {
 public:
  PackedConv(const Operation& operation, bool has_residual)
      : filters_(operation),
        x_(has_residual ? 1 : 0),
        activation_(checked_activation(operation.integer("activation", 0))) {}

  Facts infer(InputFacts in) const override {
    if (in[0].type != kFloat32) refuse_type(in[0].type);
    require_float_inputs(in, {1, 2, 3, 4, 5});
    for (const size_t i : {x_ + 3, x_ + 4}) require_shape(in[i], "a scaling", {filters_.plain[0]});
    require_shape(in[x_ + 1], "the packed W", SymbolicShape(filters_.packed).dims());
    const SymbolicShape y =
        filters_.rule.output_shape(in[x_].shape, filters_.plain, in[x_ + 2], kLayout);
    if (x_ > 0) require_shape(in[0], "the residual", y.dims());
    return {{kFloat32, y}};
  }

  void run(Inputs in, Outputs out) const override {
    // Where X is its own residual, it may be about to be overwritten.
    const Tensor x = in[x_].data() == out[0].data() ? in[x_].clone() : in[x_];
    filters_.method.run({.window = filters_.rule.window_rule().place(
                             spatial_sizes(x.shape(), kLayout), spatial_sizes(filters_.plain)),
                         .images = x.dim(0),
                         .channels = x.dim(-1),
                         .filters = filters_.plain[0],
                         .groups = filters_.rule.groups(),
                         .x = x.data<float>(),
                         .packed = in[x_ + 1].data<float>(),
                         .bias = floats_or_null(in[x_ + 2]),
                         .scaling = {floats_or_null(in[x_ + 3]), floats_or_null(in[x_ + 4])},
                         .residual = x_ > 0 ? in[0].data<float>() : nullptr,
                         .activation = activation_,
                         .y = out[0].mutable_data<float>()});
  }

  double cost(InputFacts, std::span<const Fact> out) const override {
    return ConvolutionRule::cost({kFloat32, filters_.plain}, out[0]);
  }

 private:
  static constexpr ImageLayout kLayout = ImageLayout::kChannelsLast;

  FilterLayout filters_;
  size_t x_;  // its position among the inputs
  Activation activation_;
};

}  // namespace

void add_packed_conv_ops(OpTable& table) {
  table.add<PackFilters>("troupe.PackFilters", {});
  table.add<PackedConv>("troupe.PackedConv", {.inputs = {2, 5}}, false);
  table.add<PackedConv>("troupe.ResidualConv", {.inputs = {3, 6}, .traits = kInPlace}, true);
}

}  // namespace troupe::core
