#include <numeric>
#include <random>

#include "base/numbers.hpp"
#include "compute/kernels/quantize.hpp"
#include "compute/ops/composition.hpp"
#include "tests/support/operator_rows.hpp"
#include "tests/support/simd_targets.hpp"

namespace troupe::core {
namespace {

TEST(QuantizeLinear, RoundsToEvenAndSaturates) {
  expect_computed({
      {"ties", "QuantizeLinear", {"f32[4]{1,3,5,-1}", "f32[]{2}", "u8[]{1}"}, "u8[4]{1,3,3,1}"},
      {"extremes",
       "QuantizeLinear",
       {"f32[3]{inf,-1e30,nan}", "f32[]{1}", "i8[]{5}"},
       "i8[3]{127,-128,-128}"},
      {"two bits",
       "QuantizeLinear output_dtype=26",
       {"f32[3]{-9,-1,9}", "f32[]{1}"},
       "int2[3]{-2,-1,1}"},
      {"float8",
       "QuantizeLinear output_dtype=17",
       {"f32[2]{1000,1.1}", "f32[]{1}"},
       "float8_e4m3fn[2]{448,1.125}"},
      {"divides in the scale's type",
       "QuantizeLinear",
       {"f32[1]{2049}", "f16[]{1}", "i16[]{0}"},
       "i16[1]{2048}"},
      {"a short last block",
       "QuantizeLinear block_size=2",
       {"f32[1,3]{4,4,4}", "f32[1,2]{1,2}"},
       "u8[1,3]{4,4,2}"},
      {"back, by rows",
       "DequantizeLinear axis=0",
       {"int4[2,1]{-8,7}", "f16[2]{1,0.5}", "int4[2]{1,1}"},
       "f16[2,1]{-9,3}"},
      {"too few scales",
       "DequantizeLinear axis=0",
       {"u8[3]{1,2,3}", "f32[2]{1,2}"},
       "the scale has the shape [2], not [3]"},
      {"zeros", "DynamicQuantizeLinear:3", {"f32[2]{0,0}"}, "u8[2]{0,0} f32[]{1} u8[]{0}"},
      {"empty", "DynamicQuantizeLinear:3", {"f32[0]{}"}, "u8[0]{} f32[]{1} u8[]{0}"},
  });
}

TEST(QuantizeLinear, UndoesDequantizeLinearOnEveryTarget) {
  std::vector<int8_t> levels(255);
  std::iota(levels.begin(), levels.end(), -127);
  const Tensor x = Tensor::list(levels);
  const Tensor scale = Tensor::scalar(0.3F);
  const Tensor zero = Tensor::scalar<int8_t>(-7);
  on_every_simd_target([&] {
    const Tensor reals = result_of(Kernel({"DequantizeLinear"}), {x, scale, zero});
    EXPECT_EQ(result_of(Kernel({"QuantizeLinear"}), {reals, scale, zero}), x);
    const FloatRange range = range_around_zero(reals.elements<float>());
    EXPECT_EQ(range.lowest, -120 * 0.3F);
    EXPECT_EQ(range.highest, 134 * 0.3F);
  });
}

TEST(IntegerProducts, TakeZeroPointsByRowAndColumn) {
  expect_computed({
      {"by row",
       "MatMulInteger",
       {"u8[2,1]{5,5}", "i8[1,2]{1,-2}", "u8[2]{1,2}", "i8[2]{0,1}"},
       "i32[2,2]{4,-12,3,-9}"},
      {"vectors", "MatMulInteger", {"i8[2]{-128,127}", "u8[2]{255,1}"}, "i32[]{-32513}"},
      {"batches broadcast",
       "MatMulInteger",
       {"u8[2,1,1]{2,3}", "u8[2,1,1,1]{5,7}"},
       "i32[2,2,1,1]{10,15,14,21}"},
      {"no depth",
       "MatMulInteger",
       {"u8[1,0]{}", "u8[0,1]{}", "u8[]{3}", "u8[]{4}"},
       "i32[1,1]{0}"},
      {"along the depth",
       "MatMulInteger",
       {"u8[1,2]{1,2}", "u8[2,1]{1,2}", "u8[2]{1,2}"},
       "a scale or zero point [2] does not fit its operand [1,2]"},
      {"scales by row",
       "QLinearMatMul",
       {"u8[2,1]{4,4}", "f32[2]{1,2}", "u8[]{0}", "u8[1,1]{50}", "f32[]{1}", "u8[]{0}", "f32[]{2}",
        "i8[]{0}"},
       "i8[2,1]{100,127}"},
      {"float8",
       "QLinearMatMul",
       {"float8_e5m2[1]{1.5}", "f16[]{2}", "float8_e5m2[]{0}", "i8[1]{3}", "f16[]{1}", "i8[]{1}",
        "f16[]{1}", "u8[]{0}"},
       "u8[]{6}"},
      {"padding is the zero point",
       "ConvInteger pads=[1,0]",
       {"i8[1,1,2]{-3,5}", "i8[2,1,2]{1,2,3,4}", "i8[]{-4}", "i8[2]{0,1}"},
       "i32[1,2,2]{2,19,3,29}"},
      {"depthwise",
       "ConvInteger pads=[1,0]",
       {"i8[1,1,2]{-3,5}", "i8[1,1,2]{1,2}", "i8[]{-4}"},
       "i32[1,1,2]{2,19}"},
  });
}

// A third of the bytes are extremes, whose pairs overflow 16 bits.
Tensor hard_bytes(ElementType type, const Shape& shape, std::minstd_rand& random) {
  constexpr uint8_t kExtremes[] = {0x7f, 0x80, 0xff};
  Tensor tensor(type, shape);
  for (uint8_t& byte : tensor.mutable_elements<uint8_t>())
    byte = random() % 3 == 0 ? kExtremes[random() % 3] : random();
  return tensor;
}

TEST(IntegerProducts, AreExactOnEveryTarget) {
  constexpr int64_t kRows = 9;
  constexpr int64_t kDepth = 71;
  constexpr int64_t kColumns = 67;
  std::minstd_rand random(1);
  for (const ElementType left : {kUint8, kInt8}) {
    for (const ElementType right : {kUint8, kInt8}) {
      const Tensor a = hard_bytes(left, {kRows, kDepth}, random);
      const Tensor b = hard_bytes(right, {kDepth, kColumns}, random);
      const Tensor a_zero = hard_bytes(left, {kRows}, random);
      const Tensor b_zero = hard_bytes(right, {kColumns}, random);
      std::vector<int64_t> want(kRows * kColumns);
      for (int64_t row = 0; row < kRows; ++row)
        for (int64_t column = 0; column < kColumns; ++column)
          for (int64_t k = 0; k < kDepth; ++k)
            want[row * kColumns + column] +=
                (integer_at(a, row * kDepth + k) - integer_at(a_zero, row)) *
                (integer_at(b, k * kColumns + column) - integer_at(b_zero, column));
      const auto check = [&] {
        EXPECT_EQ(to_integers(result_of(Kernel({"MatMulInteger"}), {a, b, a_zero, b_zero})), want);
      };
      on_every_simd_target(check);
      // The best target may be one that only this kernel is built for.
      check();
    }
  }
}

}  // namespace
}  // namespace troupe::core
