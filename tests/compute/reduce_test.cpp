#include "compute/kernels/convert.hpp"
#include "compute/kernels/fold.hpp"
#include "compute/kernels/strided.hpp"
#include "tests/support/operator_rows.hpp"
#include "tests/support/simd_targets.hpp"

namespace troupe::core {
namespace {

TEST(Reduce, InfersShapes) {
  expect_inferred({
      {"attribute", "ReduceMean-13 axes=[-1]", {"f32[n,4]"}, "f32[n,1]"},
      {"input", "ReduceSum keepdims=0", {"f32[n,4]", "i64[1]{1}"}, "f32[n]"},
      {"all of any rank", "ReduceMax keepdims=0", {"f32[...]"}, "f32[]"},
      {"none", "ReduceSum noop_with_empty_axes=1", {"f32[n,4]"}, "f32[n,4]"},
      {"twice",
       "ReduceSum axes=[0]",
       {"f32[n,4]", "i64[1]{1}"},
       "axes is given both as an attribute and as an input"},
      {"unknown axes", "ReduceSum", {"f32[1,4]", "i64[1]"}, "f32[1,?]"},
      {"sizes", "ReduceProd keepdims=0", {"i64[2]{n,4}"}, "i64[]{4*n}"},
      {"bool", "ReduceSum", {"bool[2]"}, "element type bool is not allowed here"},
      {"nowhere", "ArgMax", {"f32[0]"}, "axis 0 of [0] is empty"},
  });
}

TEST(Reduce, Computes) {
  expect_computed({
      {"axes apart",
       "ReduceL1 keepdims=0",
       {"i32[2,2,2]{1,-2,3,4,5,6,-7,8}", "i64[2]{0,2}"},
       "i32[2]{14,22}"},
      {"no axes", "ReduceSumSquare noop_with_empty_axes=1", {"f32[2]{-2,3}"}, "f32[2]{4,9}"},
      {"scalar", "ReduceL2", {"f32[]{-2}"}, "f32[]{2}"},
      {"NaN", "ReduceMin", {"f32[3]{1,nan,0}"}, "f32[1]{nan}"},
      {"empty", "ReduceMax", {"f32[0]{}"}, "f32[1]{-inf}"},
      {"empty", "ReduceMin", {"bool[0]{}"}, "bool[1]{1}"},
      {"empty", "ReduceMean", {"i32[0]{}"}, "i32[1]{0}"},
      {"empty", "ReduceLogSumExp", {"f32[0]{}"}, "f32[1]{-inf}"},
      {"large",
       "ReduceLogSumExp",
       {"f32[2,2]{1000,1000,-inf,-inf}", "i64[1]{1}"},
       "f32[2,1]{1000.7,-inf}"},
      {"truncates", "ReduceMean", {"i64[2]{-1,-2}"}, "i64[1]{-1}"},
      {"first", "ArgMax keepdims=0", {"i8[3,2]{1,5,2,5,2,0}"}, "i64[2]{1,0}"},
      {"last", "ArgMin select_last_index=1", {"f32[3]{0,1,-0}"}, "i64[1]{2}"},
      {"NaN", "ArgMax", {"f32[3]{9,nan,nan}"}, "i64[1]{1}"},
      {"flattened", "Hardmax-11", {"f32[1,2,2]{1,2,4,3}"}, "f32[1,2,2]{0,0,1,0}"},
      {"backwards",
       "CumSum exclusive=1 reverse=1",
       {"i32[3,2]{1,2,3,4,5,6}", "i64[]{0}"},
       "i32[3,2]{8,10,5,6,0,0}"},
      {"product", "CumProd exclusive=1", {"f32[3]{2,3,4}", "i32[]{-1}"}, "f32[3]{1,2,6}"},
      {"axis", "CumSum", {"f32[1]{2}", "i32[]{1}"}, "axis 1 is out of range for rank 1"},
  });
}

TEST(Reduce, DoesNotOverflowOnTheWay) {
  expect_computed({
      {"timestamps",
       "ReduceMean",
       {"i32[2,2]{2000000001,-2147483648,2000000004,-2147483647}", "i64[1]{0}"},
       "i32[1,2]{2000000002,-2147483647}"},
      {"axes apart",
       "ReduceMean keepdims=0",
       {"u8[2,2,2]{255,255,1,2,255,254,3,4}", "i64[2]{0,2}"},
       "u8[2]{254,2}"},
      {"every digit",
       "ReduceMean",
       {"i64[2]{9223372036854775807,9223372036854775805}"},
       "i64[1]{9223372036854775806}"},
      {"scalar", "ReduceMean", {"i64[]{-7}"}, "i64[]{-7}"},
      {"squares", "ReduceL2", {"i32[2]{-1200000003,1600000004}"}, "i32[1]{2000000005}"},
      {"every digit",
       "ReduceL2",
       {"i64[2]{-9223372036854775805,1}"},
       "i64[1]{9223372036854775805}"},
      {"too large", "ReduceL2", {"i32[2]{2000000000,2000000000}"}, "i32[1]{2147483647}"},
      {"logarithm", "ReduceLogSum", {"i32[2]{2000000000,2000000000}"}, "i32[1]{22}"},
      {"halves", "ReduceMean", {"f16[2]{60000,60000}"}, "f16[1]{60000}"},
      {"halves", "ReduceL2", {"f16[2]{3000,4000}"}, "f16[1]{5000}"},
      {"halves", "Mean", {"f16[1]{60000}", "f16[1]{60000}"}, "f16[1]{60000}"},
      {"halves", "AveragePool kernel_shape=[2]", {"f16[1,1,2]{60000,60000}"}, "f16[1,1,1]{60000}"},
      {"halves", "CumSum", {"f16[3]{60000,60000,-60000}", "i64[]{0}"}, "f16[3]{60000,inf,60000}"},
      {"halves", "MatMul", {"f16[3]{60000,60000,-60000}", "f16[3]{2,1,2}"}, "f16[]{60000}"},
      {"halves", "LayerNormalization", {"f16[2]{60000,50000}", "f16[2]{1,1}"}, "f16[2]{1,-1}"},
      {"brain floats", "ReduceSum", {"bf16[3]{256,1,1}"}, "bf16[1]{258}"},
  });
}

// Small whole numbers add up exactly, so float32 must agree with float64 to the bit.
TEST(Fold, IsTheSameOnEverySimdTarget) {
  const AroundAxis cases[] = {{3, 1, 1},  {5, 7, 1},  {2, 131, 1},  {2, 9001, 1},
                              {2, 19, 3}, {2, 9, 37}, {1, 3, 2051}, {2, 4100, 2}};
  on_every_simd_target([&] {
    for (const AroundAxis& around : cases) {
      Tensor x(kFloat32, {around.outer, around.length, around.inner});
      for (int64_t i = 0; i < x.size(); ++i)
        x.mutable_data<float>()[i] = (i % 3 == 0 ? -1 : 1) * (i % 211 == 5 ? 2 : 1);
      for (Fold fold : {Fold::kSum, Fold::kSumOfMagnitudes, Fold::kSumOfSquares, Fold::kProduct,
                        Fold::kMax, Fold::kMin}) {
        Tensor got(kFloat32, {around.outer, around.inner});
        Tensor want(kFloat64, got.shape());
        fold_axis(fold, x, around, got);
        fold_axis(fold, converted(x, kFloat64), around, want);
        EXPECT_TRUE(got == converted(want, kFloat32)) << to_string(x) << static_cast<int>(fold);
      }
    }
  });
}

TEST(Fold, KeepsTheErrorOfALongSumSmall) {
  constexpr int64_t kLength = 1 << 22;
  Tensor sums(kFloat32, {2});
  fold_axis(Fold::kSum, expanded(Tensor::scalar(0.1F), {kLength, 2}), {1, kLength, 2}, sums);
  EXPECT_NEAR(*sums.data<float>() / kLength, 0.1, 1e-5);
}

}  // namespace
}  // namespace troupe::core
