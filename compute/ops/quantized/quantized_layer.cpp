#include "compute/ops/quantized/quantized_layer.hpp"

#include <functional>
#include <optional>

#include "compute/kernels/broadcast.hpp"
#include "compute/kernels/quantized_convolution.hpp"
#include "compute/kernels/window_rule.hpp"
#include "compute/op_table.hpp"
#include "compute/ops/checks.hpp"
#include "compute/ops/quantized/byte_operands.hpp"

namespace troupe::core {
namespace quantized_layer {
namespace {

FloatRange range_in(const Operation& operation, std::string_view name) {
  const std::vector<float> ends = operation.reals(name);
  return ends.size() == 2 ? FloatRange{ends[0], ends[1]} : FloatRange();
}

int32_t zero_in(const Operation& operation, std::string_view name) {
  const int64_t zero = operation.integer(name, 0);
  if (zero < INT8_MIN || zero > UINT8_MAX) throw ModelError("{} is {}, not a byte", name, zero);
  return static_cast<int32_t>(zero);
}

Tensor with_top_bits_flipped(const Tensor& bytes) {
  Tensor flipped(kUint8, bytes.shape());
  map_broadcast<uint8_t>(flipped, bytes, Tensor::scalar(kTopBitOfByte), std::bit_xor<uint8_t>());
  return flipped;
}

class PackDepthwiseBytes final : public Op {
 public:
  Facts infer(InputFacts in) const override {
    require_type(in[0], "W", {kUint8, kInt8});
    const std::optional<Shape> filters = in[0].shape.concrete();
    if (!filters || filters->rank() < 3 || (*filters)[1] != 1)
      throw ModelError("the filters {} are not depthwise", in[0].shape);
    require_type(in[1], "the zero points", {kInt32});
    require_shape(in[1], "the zero points", {(*filters)[0]});
    return {{kInt32, depthwise_word_shape(*filters, in.has(1))}};
  }

  void run(Inputs in, Outputs out) const override {
    pack_depthwise_words(in[0], in.has(1) ? in[1].data<int32_t>() : nullptr, out[0]);
  }
};

class QuantizedLayer final : public Op {
 public:
  explicit QuantizedLayer(const Operation& operation)
      : filters_(operation.integers("filter_shape")),
        is_depthwise_(operation.flag("depthwise")),
        x_zero_(zero_in(operation, "x_zero")),
        y_{.residual = {.zero = zero_in(operation, "residual_zero"),
                        .factor = operation.real("residual_factor", 1),
                        .result_factor = operation.real("result_factor", 1),
                        .bounds = range_in(operation, "result_bounds")},
           .type =
               element_type_numbered(operation.integer("y_type", static_cast<int64_t>(kFloat32))),
           .zero = zero_in(operation, "y_zero"),
           .bounds = range_in(operation, "bounds")} {
    if (operation.is_own("QuantizedConv")) rule_.emplace(operation);
    const bool has_its_rank = rule_ ? filters_.rank() > 2 : filters_.rank() == 2;
    if (!has_its_rank || filters_.element_count() == 0 || filters_[0] % groups() != 0 ||
        (is_depthwise_ && (!rule_ || filters_[0] != groups() || filters_[1] != 1)))
      throw ModelError("the filters {} in {} groups cannot be packed", filters_, groups());
  }

  Facts infer(InputFacts in) const override {
    require_type(in[kX], "X", {kUint8, kInt8});
    check_weights(in);
    const Fact y = {y_.type, output_shape(in[kX].shape)};
    require_type(y, "Y", {kFloat32, kUint8, kInt8});
    require_type(in[kResidual], "the residual", {kUint8, kInt8});
    if (y.shape.has_rank()) require_shape(in[kResidual], "the residual", y.shape.dims());
    return {y};
  }

  void run(Inputs in, Outputs out) const override {
    const bool is_signed = in[kX].type() == kInt8;
    const Tensor x = is_signed ? with_top_bits_flipped(in[kX]) : in[kX];
    const QuantizedConvolution convolution = {.window = window_over(x),
                                              .images = rule_ ? x.dim(0) : 1,
                                              .channels = x.dim(-1),
                                              .filters = filters_[0],
                                              .groups = groups(),
                                              .x = x.data<uint8_t>(),
                                              .x_zero = x_zero_ + (is_signed ? kTopBitOfByte : 0),
                                              .bias = in[kBias].data<int32_t>(),
                                              .y = requantization(in, out[0])};
    if (is_depthwise_) return convolve_bytes_depthwise(convolution, in[kPacked]);
    convolve_byte_patches(convolution, in[kPacked].data<uint8_t>(),
                          in.has(kWeightZeros) ? in[kWeightZeros].data<int32_t>() : nullptr);
  }

  // Bytes multiply at least twice as fast as floats.
  double cost(InputFacts, std::span<const Fact> out) const override {
    return depth() * estimated_elements(out[0]);
  }

 private:
  int64_t groups() const { return rule_ ? rule_->groups() : 1; }
  int64_t depth() const { return filters_.product(1, filters_.rank()); }

  void check_weights(InputFacts in) const {
    if (is_depthwise_) {
      require_type(in[kPacked], "the packed W", {kInt32});
      require_shape(in[kPacked], "the packed W",
                    SymbolicShape(depthwise_word_shape(filters_, in.has(kWeightZeros))).dims());
    } else {
      require_type(in[kPacked], "the packed W", {kUint8, kInt8});
      require_shape(in[kPacked], "the packed W",
                    packed_bytes_dims(groups(), depth(), filters_[0] / groups()));
    }
    for (const Input input : {kBias, kFactors, kShifts, kWeightZeros}) {
      const bool is_real = input == kFactors || input == kShifts;
      require_type(in[input], "a list for the filters", {is_real ? kFloat32 : kInt32});
      require_shape(in[input], "a list for the filters", {filters_[0]});
    }
  }

  SymbolicShape output_shape(const SymbolicShape& x) const {
    if (rule_) return rule_->output_shape(x, filters_, Fact::none(), ImageLayout::kChannelsLast);
    if (!x.has_rank()) return {};
    if (x.rank() == 0 || differ(x[-1], depth()))
      throw ModelError("X {} does not have rows of {}", x, depth());
    Dims dims = x.dims();
    dims.back() = filters_[0];
    return dims;
  }

  // A product's rows are the pixels of one line.
  Window window_over(const Tensor& x) const {
    if (rule_)
      return rule_->window_rule().place(spatial_sizes(x.shape(), ImageLayout::kChannelsLast),
                                        spatial_sizes(filters_));
    const int64_t rows = x.size() / depth();
    return {{{.input = rows, .output = rows, .kernel = 1}}};
  }

  Requantization requantization(Inputs in, Tensor& y) const {
    Requantization how = y_;
    how.factors = in[kFactors].data<float>();
    how.shifts = in[kShifts].data<float>();
    how.out = y.mutable_data();
    how.out_stride = filters_[0];
    if (in.has(kResidual)) {
      how.residual.bytes = in[kResidual].data<uint8_t>();
      how.residual.type = in[kResidual].type();
    }
    return how;
  }

  std::optional<ConvolutionRule> rule_;
  Shape filters_;
  bool is_depthwise_;
  int32_t x_zero_;
  Requantization y_;  // without its tensors
};

}  // namespace
}  // namespace quantized_layer

void add_quantized_layer_ops(OpTable& table) {
  using namespace quantized_layer;
  table.add<PackDepthwiseBytes>("troupe.PackDepthwiseBytes", {.inputs = {1, 2}});
  for (const char* name : {"troupe.QuantizedConv", "troupe.QuantizedLinear"})
    table.add<QuantizedLayer>(name, {.inputs = {kWeightZeros, kInputCount}});
}

}  // namespace troupe::core
