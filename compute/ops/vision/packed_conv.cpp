// What rewrites make of a Conv with constant filters. Beside Conv's attributes these have `method`,
// `filter_shape` (that of the filters before packing) and `activation`.
//
//   packed = troupe.PackFilters(W)
//   Y = troupe.PackedConv(X, packed, B?, factors?, shifts?)
//   Y = troupe.ResidualConv(residual, X, packed, B?, factors?, shifts?)
//   Y = troupe.ExpandedConv(X, packed, B?, factors?, shifts?, packed, B?, factors?, shifts?)
//
// X and Y are channels-last. Y may take the residual's memory. The last is a pointwise convolution,
// with `expansion_shape` and `expansion_activation`, and then the depthwise one of the attributes.

#include "base/type_dispatch.hpp"
#include "compute/kernels/expanded_convolution.hpp"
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

// One convolution, whose inputs from the packed filters on begin at `first`.
class ConvolutionLayer {
 public:
  ConvolutionLayer(const Operation& operation, size_t first)
      : filters_(operation),
        first_(first),
        activation_(checked_activation(operation.integer("activation", 0))) {}

  const ConvolutionMethod& method() const { return filters_.method; }

  SymbolicShape output_shape(const SymbolicShape& x, InputFacts in) const {
    if (in[0].type != kFloat32) refuse_type(in[0].type);
    if (!in.has(first_)) throw ModelError("input {} is missing", first_);
    require_float_inputs(in, {1, first_, first_ + 1, first_ + 2, first_ + 3});
    require_shape(in[first_], "the packed W", SymbolicShape(filters_.packed).dims());
    for (const size_t i : {first_ + 2, first_ + 3})
      require_shape(in[i], "a scaling", {filters_.plain[0]});
    return filters_.rule.output_shape(x, filters_.plain, in[first_ + 1], kLayout);
  }

  // Without its images.
  PackedConvolution over(const Shape& x, Inputs in) const {
    return {.window = filters_.rule.window_rule().place(spatial_sizes(x, kLayout),
                                                        spatial_sizes(filters_.plain)),
            .images = x[0],
            .channels = filters_.plain[1] * filters_.rule.groups(),
            .filters = filters_.plain[0],
            .groups = filters_.rule.groups(),
            .packed = in[first_].data<float>(),
            .bias = floats_or_null(in[first_ + 1]),
            .scaling = {floats_or_null(in[first_ + 2]), floats_or_null(in[first_ + 3])},
            .activation = activation_};
  }

  double cost(const Fact& y) const { return ConvolutionRule::cost({kFloat32, filters_.plain}, y); }

 private:
  static constexpr ImageLayout kLayout = ImageLayout::kChannelsLast;

  FilterLayout filters_;
  size_t first_;
  Activation activation_;
};

class PackedConv final : public Op {
 public:
  PackedConv(const Operation& operation, bool has_residual)
      : x_(has_residual ? 1 : 0), layer_(operation, x_ + 1) {}

  Facts infer(InputFacts in) const override {
    const SymbolicShape y = layer_.output_shape(in[x_].shape, in);
    if (x_ > 0) require_shape(in[0], "the residual", y.dims());
    return {{kFloat32, y}};
  }

  void run(Inputs in, Outputs out) const override {
    // Where X is its own residual, it may be about to be overwritten.
    const Tensor x = in[x_].data() == out[0].data() ? in[x_].clone() : in[x_];
    PackedConvolution convolution = layer_.over(x.shape(), in);
    convolution.x = x.data<float>();
    convolution.residual = x_ > 0 ? in[0].data<float>() : nullptr;
    convolution.y = out[0].mutable_data<float>();
    layer_.method().run(convolution);
  }

  double cost(InputFacts, std::span<const Fact> out) const override { return layer_.cost(out[0]); }

 private:
  size_t x_;  // its position among the inputs
  ConvolutionLayer layer_;
};

class ExpandedConv final : public Op {
 public:
  explicit ExpandedConv(const Operation& operation)
      : expansion_(expansion_of(operation), 1), depthwise_(operation, 5) {
    if (&depthwise_.method() != &depthwise_method())
      throw ModelError("its method is not depthwise");
  }

  Facts infer(InputFacts in) const override {
    return {{kFloat32, depthwise_.output_shape(expansion_.output_shape(in[0].shape, in), in)}};
  }

  void run(Inputs in, Outputs out) const override {
    PackedConvolution expansion = expansion_.over(in[0].shape(), in);
    PackedConvolution depthwise = depthwise_.over(in[0].shape(), in);
    expansion.x = in[0].data<float>();
    depthwise.y = out[0].mutable_data<float>();
    convolve_expanded(expansion, depthwise);
  }

  double cost(InputFacts in, std::span<const Fact> out) const override {
    return expansion_.cost({kFloat32, expansion_.output_shape(in[0].shape, in)}) +
           depthwise_.cost(out[0]);
  }

 private:
  static Operation expansion_of(const Operation& operation) {
    const std::vector<int64_t> filters = operation.integers("expansion_shape");
    if (filters.size() != 4 || filters[2] != 1 || filters[3] != 1)
      throw ModelError("the expansion {} is not pointwise", Shape(filters));
    return Operation::own(
        "PackedConv",
        {{"filter_shape", filters}, {"activation", operation.integer("expansion_activation", 0)}});
  }

  ConvolutionLayer expansion_;
  ConvolutionLayer depthwise_;
};

}  // namespace

void add_packed_conv_ops(OpTable& table) {
  table.add<PackFilters>("troupe.PackFilters", {});
  table.add<PackedConv>("troupe.PackedConv", {.inputs = {2, 5}}, false);
  table.add<PackedConv>("troupe.ResidualConv", {.inputs = {3, 6}, .traits = kInPlace}, true);
  table.add<ExpandedConv>("troupe.ExpandedConv", {.inputs = {2, 9}});
}

}  // namespace troupe::core
