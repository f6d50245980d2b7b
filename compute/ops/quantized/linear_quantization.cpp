// QuantizeLinear, DequantizeLinear and DynamicQuantizeLinear.

#include <algorithm>
#include <cmath>

#include "base/type_dispatch.hpp"
#include "compute/kernels/quantize.hpp"
#include "compute/op_table.hpp"
#include "compute/ops/checks.hpp"
#include "compute/ops/quantized/affine.hpp"

namespace troupe::core {
namespace {

// An attribute that names a type, or is 0.
std::optional<ElementType> optional_type(const Operation& operation, std::string_view name) {
  const int64_t number = operation.integer(name, 0);
  if (number == 0) return std::nullopt;
  return element_type_numbered(number);
}

void expect_quantized_type(ElementType type) {
  const bool allowed =
      is_integer(type) ? bits_of(type) <= 16 : is_float(type) && bits_of(type) <= 8;
  if (!allowed) refuse_type(type);
}

// What both directions share: inputs x, scale and zero point.
class LinearQuantization : public Op {
 public:
  explicit LinearQuantization(const Operation& operation)
      : output_type_(optional_type(operation, "output_dtype")),
        axis_(operation.integer("axis", 1)),
        block_size_(operation.integer("block_size", 0)) {
    if (block_size_ < 0) throw ModelError("block_size is {}", block_size_);
  }

 protected:
  void check_parameters(InputFacts in) const {
    const SymbolicShape& x = in[0].shape;
    const Fact& scale = in[1];
    if (scale.type != kInt32) require_float(scale, "the scale");
    const Dim count = scale.shape.element_count();
    if (differ(in[2].shape.element_count(), count))
      throw ModelError("the zero point {} does not match the scale {}", in[2].shape, scale.shape);
    if (!differ(count, 1) || !x.has_rank()) return;
    const int64_t axis = normalize_axis(axis_, x.rank());
    Dims expected = {x[axis]};
    if (block_size_ > 0) {
      expected = x.dims();
      expected[axis] = floor_div(x[axis] - 1, Dim(block_size_)) + 1;
    }
    require_shape(scale, "the scale", expected);
  }

  Quantization parameters(Inputs in) const { return {in[1], in[2], axis_, block_size_}; }

  std::optional<ElementType> output_type_;

 private:
  int64_t axis_;
  int64_t block_size_;
};

class QuantizeLinear final : public LinearQuantization {
 public:
  explicit QuantizeLinear(const Operation& operation)
      : LinearQuantization(operation),
        precision_(optional_type(operation, "precision")),
        saturate_(operation.flag("saturate", true)) {}

  Facts infer(InputFacts in) const override {
    if (in[0].type != kInt32) require_float(in[0], "x");
    const ElementType type = output_type_.value_or(in.has(2) ? in[2].type : kUint8);
    expect_quantized_type(type);
    require_type(in[2], "the zero point", {type});
    check_parameters(in);
    return {{type, in[0].shape}};
  }

  void run(Inputs in, Outputs out) const override {
    const ElementType precision = precision_.value_or(in[1].type());
    // float8e8m0 holds only powers of two: it is a type for scales, and none to divide in.
    parameters(in).quantize(in[0], out[0],
                            {bits_of(precision) == 16 ? precision : kFloat32, saturate_});
  }

 private:
  std::optional<ElementType> precision_;
  bool saturate_;
};

class DequantizeLinear final : public LinearQuantization {
 public:
  explicit DequantizeLinear(const Operation& operation) : LinearQuantization(operation) {}

  Facts infer(InputFacts in) const override {
    if (in[0].type != kInt32) expect_quantized_type(in[0].type);
    require_type(in[2], "the zero point", {in[0].type});
    check_parameters(in);
    const Fact y = {output_type_.value_or(in[1].type), in[0].shape};
    require_type(y, "the output", {kFloat32, kFloat16, kBfloat16});
    return {y};
  }

  void run(Inputs in, Outputs out) const override { parameters(in).dequantize(in[0], out[0]); }
};

class DynamicQuantizeLinear final : public Op {
 public:
  Facts infer(InputFacts in) const override {
    require_type(in[0], "x", {kFloat32});
    return {{kUint8, in[0].shape},
            {kFloat32, SymbolicShape::scalar()},
            {kUint8, SymbolicShape::scalar()}};
  }

  void run(Inputs in, Outputs out) const override {
    constexpr float kHighestLevel = 255;
    const auto [lowest, highest] = range_around_zero(in[0].elements<float>());
    const float scale = lowest == highest ? 1 : (highest - lowest) / kHighestLevel;
    // Unlike clamp, these two turn NaN into a number.
    const float zero = std::nearbyint(std::fmin(std::fmax(-lowest / scale, 0.0F), kHighestLevel));
    Quantization{Tensor::scalar(scale), Tensor::scalar(zero)}.quantize(in[0], out[0], {});
    if (out.size() > 1) *out[1].mutable_data<float>() = scale;
    if (out.size() > 2) *out[2].mutable_data<uint8_t>() = static_cast<uint8_t>(zero);
  }
};

}  // namespace

void add_linear_quantization_ops(OpTable& table) {
  table.add<QuantizeLinear>(
      "QuantizeLinear",
      {.since = 10, .inputs = {2, 3}, .note = "NaN becomes the lowest value of an integer type."});
  table.add<DequantizeLinear>("DequantizeLinear", {.since = 10, .inputs = {2, 3}});
  table.add<DynamicQuantizeLinear>("DynamicQuantizeLinear",
                                   {.since = 11, .note = "A tensor of zeros gets the scale 1."});
}

}  // namespace troupe::core
