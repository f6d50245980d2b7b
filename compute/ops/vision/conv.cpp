// Convolutions as a model states them. Rewrites replace most with troupe.PackedConv.

#include "compute/kernels/convolution.hpp"
#include "compute/kernels/window_rule.hpp"
#include "compute/op_table.hpp"
#include "compute/ops/checks.hpp"

namespace troupe::core {
namespace {

class Conv final : public Op {
 public:
  explicit Conv(const Operation& operation) : rule_(operation) {}

  Facts infer(InputFacts in) const override {
    require_float_inputs(in, {1, 2});
    return {{in[0].type, rule_.output_shape(in[0].shape, in[1].shape, in[2])}};
  }

  void run(Inputs in, Outputs out) const override {
    convolve(rule_.place(in[0].shape(), in[1].shape()), rule_.groups(), in[0], in[1], in[2],
             out[0]);
  }

  double cost(InputFacts in, std::span<const Fact> out) const override {
    return ConvolutionRule::cost(in[1], out[0]);
  }

 private:
  ConvolutionRule rule_;
};

class ConvTranspose final : public Op {
 public:
  explicit ConvTranspose(const Operation& operation) : rule_(operation) {}

  Facts infer(InputFacts in) const override {
    require_float_inputs(in, {1, 2});
    return {{in[0].type, rule_.transposed_shape(in[0].shape, in[1].shape, in[2])}};
  }

  void run(Inputs in, Outputs out) const override {
    const Window window = rule_.window_rule().place_transposed(
        spatial_sizes(out[0].shape()), spatial_sizes(in[0].shape()), spatial_sizes(in[1].shape()));
    convolve_transposed(window, rule_.groups(), in[0], in[1], in[2], out[0]);
  }

  double cost(InputFacts in, std::span<const Fact>) const override {
    return ConvolutionRule::cost(in[1], in[0]);
  }

 private:
  ConvolutionRule rule_;
};

}  // namespace

void add_conv_ops(OpTable& table) {
  table.add<Conv>("Conv", {.inputs = {2, 3}, .traits = kWidens});
  table.add<ConvTranspose>("ConvTranspose", {.inputs = {2, 3}, .traits = kWidens});
}

}  // namespace troupe::core
