#include "compute/kernels/float_rows.hpp"

#include <cmath>
#include <span>

#include "compute/kernels/quantize.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "compute/kernels/float_rows.cpp"
#include <hwy/foreach_target.h>

#include "compute/kernels/float_functions-inl.hpp"
#include "compute/kernels/vector_steps-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace troupe::core::HWY_NAMESPACE::floats {

// Whole and partial vectors share one loop, so that each function is compiled once.
HWY_INLINE Floats load_operand(RowInput operand, int64_t index, size_t count) {
  if (operand.step == 0) return all(*operand.as<float>());
  if (HWY_LIKELY(count >= hn::Lanes(Tag()))) return hn::LoadU(Tag(), operand.as<float>() + index);
  return simd::load_first(Tag(), operand.as<float>() + index, count);
}

template <auto kFunction, size_t... kOperand>
void vector_row(const RowInput* in, void* out, int64_t count) {
  const RowInput operands[] = {in[kOperand]...};
  const int64_t lanes = hn::Lanes(Tag());
  for (int64_t i = 0; i < count; i += lanes) {
    const Floats result = kFunction(load_operand(operands[kOperand], i, count - i)...);
    if (HWY_LIKELY(count - i >= lanes))
      hn::StoreU(result, Tag(), static_cast<float*>(out) + i);
    else
      simd::store_first(result, Tag(), static_cast<float*>(out) + i, count - i);
  }
}

// For functions that take less time than the branches above. A single number is read from a vector
// of its copies.
template <auto kFunction, size_t... kOperand>
void unrolled_row(const RowInput* in, void* out, int64_t count) {
  constexpr int kVectors = 4;
  const int64_t lanes = hn::Lanes(Tag());
  if (count < kVectors * lanes) return vector_row<kFunction, kOperand...>(in, out, count);
  HWY_ALIGN float copies[sizeof...(kOperand)][hn::MaxLanes(Tag())];
  (hn::Store(all(*in[kOperand].as<float>()), Tag(), copies[kOperand]), ...);
  const float* from[] = {in[kOperand].step == 0 ? copies[kOperand] : in[kOperand].as<float>()...};
  const int64_t steps[] = {in[kOperand].step * lanes...};
  auto* to = static_cast<float*>(out);
  for (; count >= kVectors * lanes; count -= kVectors * lanes) {
    TROUPE_UNROLLED(v, kVectors) {
      hn::StoreU(kFunction(hn::LoadU(Tag(), from[kOperand])...), Tag(), to);
      ((from[kOperand] += steps[kOperand]), ...);
      to += lanes;
    }
  }
  const RowInput rest[] = {{from[kOperand], in[kOperand].step}...};
  vector_row<kFunction, kOperand...>(rest, to, count);
}

void power_row(const RowInput* in, void* out, int64_t count) {
  if (in[1].step == 0) {
    const float exponent = *in[1].as<float>();
    if (exponent == 2) return vector_row<square, 0>(in, out, count);
    if (exponent == 3) return vector_row<cube, 0>(in, out, count);
    if (exponent == 1) return vector_row<identity, 0>(in, out, count);
    if (exponent == -1) return vector_row<reciprocal, 0>(in, out, count);
    if (exponent == 0.5F) return vector_row<half_power, 0>(in, out, count);
    if (exponent == -0.5F) return vector_row<inverse_half_power, 0>(in, out, count);
  }
  for (int64_t i = 0; i < count; ++i)
    static_cast<float*>(out)[i] =
        std::pow(in[0].as<float>()[i * in[0].step], in[1].as<float>()[i * in[1].step]);
}

// The scale and the zero point are single numbers.
template <ElementType kType>
void quantize_row(const RowInput* in, void* out, int64_t count) {
  const size_t distinct = in[0].step == 0 ? 1 : count;
  auto* bytes = static_cast<uint8_t*>(out);
  quantize_run({in[0].as<float>(), distinct}, {in[1].as<float>(), in[2].as<float>(), 0}, kType,
               out);
  std::fill(bytes + distinct, bytes + count, bytes[0]);
}

template <ElementType kType>
void dequantize_row(const RowInput* in, void* out, int64_t count) {
  const size_t distinct = in[0].step == 0 ? 1 : count;
  auto* floats = static_cast<float*>(out);
  dequantize_run(in[0].data, kType, {in[1].as<float>(), in[2].as<float>(), 0}, {floats, distinct});
  std::fill(floats + distinct, floats + count, floats[0]);
}

constexpr double kCheap = 1;
constexpr double kDear = 4;

constexpr FloatRow kRows[] = {
    {"Abs", vector_row<absolute, 0>, 1, kCheap},
    {"Acos", vector_row<acos, 0>, 1, kDear},
    {"Add", unrolled_row<add, 0, 1>, 2, kCheap},
    {"Asin", vector_row<asin, 0>, 1, kDear},
    {"Atan", vector_row<atan, 0>, 1, kDear},
    {"Ceil", vector_row<ceil, 0>, 1, kCheap},
    {"Celu", vector_row<celu, 0, 1>, 2, kDear},
    {"Clip", unrolled_row<clip, 0, 1, 2>, 3, kCheap},
    {"Cos", vector_row<cos, 0>, 1, kDear},
    {"DequantizeInt8", dequantize_row<kInt8>, 3, kCheap, kInt8},
    {"DequantizeUint8", dequantize_row<kUint8>, 3, kCheap, kUint8},
    {"Div", unrolled_row<divide, 0, 1>, 2, kCheap},
    {"Elu", vector_row<elu, 0, 1>, 2, kDear},
    {"Erf", vector_row<simd::erf<Floats>, 0>, 1, kDear},
    {"Exp", vector_row<simd::exp<Floats>, 0>, 1, kDear},
    {"Floor", vector_row<floor, 0>, 1, kCheap},
    {"Gelu", vector_row<simd::gelu<Floats>, 0>, 1, kDear},
    {"GeluTanh", vector_row<simd::gelu_tanh<Floats>, 0>, 1, kDear},
    {"HardSigmoid", vector_row<hard_sigmoid, 0, 1, 2>, 3, kCheap},
    {"HardSwish", vector_row<simd::hard_swish<Floats>, 0>, 1, kCheap},
    {"LeakyRelu", unrolled_row<leaky_relu, 0, 1>, 2, kCheap},
    {"Log", vector_row<log, 0>, 1, kDear},
    {"Max", vector_row<maximum, 0, 1>, 2, kCheap},
    {"Min", vector_row<minimum, 0, 1>, 2, kCheap},
    {"Mish", vector_row<mish, 0>, 1, kDear},
    {"Mul", unrolled_row<multiply, 0, 1>, 2, kCheap},
    {"Neg", vector_row<negate, 0>, 1, kCheap},
    {"PRelu", unrolled_row<leaky_relu, 0, 1>, 2, kCheap},
    {"Pow", power_row, 2, kDear},
    {"QuantizeInt8", quantize_row<kInt8>, 3, kCheap, kFloat32, kInt8},
    {"QuantizeUint8", quantize_row<kUint8>, 3, kCheap, kFloat32, kUint8},
    {"Reciprocal", vector_row<reciprocal, 0>, 1, kCheap},
    {"Relu", unrolled_row<simd::relu<Floats>, 0>, 1, kCheap},
    {"Round", vector_row<round, 0>, 1, kCheap},
    {"Selu", vector_row<selu, 0, 1, 2>, 3, kDear},
    {"Shrink", vector_row<shrink, 0, 1, 2>, 3, kCheap},
    {"Sigmoid", vector_row<simd::sigmoid<Floats>, 0>, 1, kDear},
    {"Sign", vector_row<sign, 0>, 1, kCheap},
    {"Sin", vector_row<sin, 0>, 1, kDear},
    {"Softplus", vector_row<softplus, 0>, 1, kDear},
    {"Softsign", vector_row<softsign, 0>, 1, kCheap},
    {"Sqrt", vector_row<root, 0>, 1, kCheap},
    {"Sub", unrolled_row<subtract, 0, 1>, 2, kCheap},
    {"Swish", vector_row<swish, 0, 1>, 2, kDear},
    {"Tanh", vector_row<simd::tanh<Floats>, 0>, 1, kDear},
    {"ThresholdedRelu", vector_row<thresholded_relu, 0, 1>, 2, kCheap},
};

}  // namespace troupe::core::HWY_NAMESPACE::floats

namespace troupe::core::HWY_NAMESPACE {

std::span<const FloatRow> all_float_rows() {
  return floats::kRows;
}

}  // namespace troupe::core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace troupe::core {

HWY_EXPORT(all_float_rows);

const FloatRow* find_float_row(std::string_view name) {
  for (const FloatRow& row : HWY_DYNAMIC_DISPATCH(all_float_rows)())
    if (row.name == name) return &row;
  return nullptr;
}

}  // namespace troupe::core
#endif
