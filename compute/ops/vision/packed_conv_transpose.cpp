// What a rewrite makes of a ConvTranspose with constant filters and without groups or dilations.
// Beside its attributes these have `filter_shape` (that of W) and `activation`.
//
//   packed = troupe.PackPhaseFilters(W)
//   Y = troupe.PackedConvTranspose(X, packed, B?, factors?, shifts?)    X and Y are channels-last

#include <algorithm>

#include "base/type_dispatch.hpp"
#include "compute/kernels/convolution.hpp"
#include "compute/kernels/phase_convolution.hpp"
#include "compute/kernels/strided.hpp"
#include "compute/kernels/window_rule.hpp"
#include "compute/op_table.hpp"
#include "compute/ops/checks.hpp"
#include "compute/ops/composition.hpp"
#include "compute/ops/floats_or_null.hpp"

namespace troupe::core {
namespace {

// What both operators know of the filters.
struct PhaseLayout {
  explicit PhaseLayout(const Operation& operation)
      : rule(operation),
        plain(operation.integers("filter_shape")),
        strides(operation.integers("strides")) {
    if (plain.rank() < 3 || plain.element_count() == 0 || rule.groups() != 1 ||
        std::ranges::any_of(operation.integers("dilations"), [](int64_t n) { return n != 1; }))
      throw ModelError("the filters {} cannot be split into phases", plain);
    strides.resize(plain.rank() - 2, 1);
    phases = phase_filter_shape(plain, strides);
    phases.element_count();
    packed = patch_method().packed_shape(phases, 1);
  }

  ConvolutionRule rule;
  Shape plain;
  std::vector<int64_t> strides;
  Shape phases;
  Shape packed;
};

class PackPhaseFilters final : public Op {
 public:
  explicit PackPhaseFilters(const Operation& operation) : filters_(operation) {}

  Facts infer(InputFacts in) const override {
    if (in[0].type != kFloat32) refuse_type(in[0].type);
    require_shape(in[0], "W", SymbolicShape(filters_.plain).dims());
    return {{kFloat32, filters_.packed}};
  }

  void run(Inputs in, Outputs out) const override {
    Tensor phases(kFloat32, filters_.phases);
    split_into_phases(in[0], filters_.strides, phases);
    patch_method().pack(phases, 1, out[0]);
  }

 private:
  PhaseLayout filters_;
};

class PackedConvTranspose final : public Op {
 public:
  explicit PackedConvTranspose(const Operation& operation)
      : filters_(operation), activation_(checked_activation(operation.integer("activation", 0))) {}

  Facts infer(InputFacts in) const override {
    if (in[0].type != kFloat32) refuse_type(in[0].type);
    require_float_inputs(in, {1, 2, 3, 4});
    for (const size_t i : {3, 4}) require_shape(in[i], "a scaling", {filters_.plain[1]});
    require_shape(in[1], "the packed W", SymbolicShape(filters_.packed).dims());
    return {
        {kFloat32, filters_.rule.transposed_shape(in[0].shape, filters_.plain, in[2], kLayout)}};
  }

  void run(Inputs in, Outputs out) const override {
    const Tensor& x = in[0];
    const Window window = filters_.rule.window_rule().place_transposed(
        spatial_sizes(out[0].shape(), kLayout), spatial_sizes(x.shape(), kLayout),
        spatial_sizes(filters_.plain));
    const bool is_valid =
        convolve_by_phases({.window = window,
                            .images = x.dim(0),
                            .channels = x.dim(-1),
                            .filters = filters_.plain[1],
                            .groups = 1,
                            .x = x.data<float>(),
                            .packed = in[1].data<float>(),
                            .bias = floats_or_null(in[2]),
                            .scaling = {floats_or_null(in[3]), floats_or_null(in[4])},
                            .activation = activation_,
                            .y = out[0].mutable_data<float>()});
    if (!is_valid) run_without_phases(window, in, out[0]);
  }

  double cost(InputFacts in, std::span<const Fact>) const override {
    return ConvolutionRule::cost({kFloat32, filters_.plain}, in[0]);
  }

 private:
  static constexpr ImageLayout kLayout = ImageLayout::kChannelsLast;

  void run_without_phases(const Window& window, Inputs in, Tensor& y) const {
    const Shape exchange = {0, 2, 1};
    const Tensor x = in[0].reshaped({y.dim(0), window.output_size(), filters_.plain[0]});
    const Tensor filters = filters_of_phases(filters_.plain, filters_.strides, in[1].data<float>());
    Tensor planar(kFloat32, {y.dim(0), y.dim(-1), window.input_size()});
    convolve_transposed(window, 1, transposed(x, exchange), filters, in[2], planar);
    transpose(planar, exchange, y);
    if (in.has(3)) compute_into(Kernel({"Mul"}), {y, in[3]}, y);
    if (in.has(4)) compute_into(Kernel({"Add"}), {y, in[4]}, y);
    activate(activation_, y.mutable_elements<float>());
  }

  PhaseLayout filters_;
  Activation activation_;
};

}  // namespace

void add_packed_conv_transpose_ops(OpTable& table) {
  table.add<PackPhaseFilters>("troupe.PackPhaseFilters", {});
  table.add<PackedConvTranspose>("troupe.PackedConvTranspose", {.inputs = {2, 5}});
}

}  // namespace troupe::core
