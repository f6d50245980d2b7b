#include "compute/kernel.hpp"
#include "tests/support/operator_rows.hpp"

namespace troupe::core {
namespace {

TEST(Elementwise, BroadcastsShapes) {
  expect_inferred({
      {"symbols", "Add", {"f32[n,1,3]", "f32[m,1]"}, "f32[n,m,3]"},
      {"unknown rank", "Less", {"f32[...]", "f32[2]"}, "bool[...]"},
      {"variadic", "Max", {"i8[2,1]", "i8[3]", "i8[n,1,1]"}, "i8[n,2,3]"},
      {"mismatch", "Mul", {"f32[2]", "f32[3]"}, "shapes [2] and [3] do not broadcast"},
      {"two types", "Add", {"f32[2]", "f16[2]"}, "element types float32 and float16 differ"},
      {"no such type", "Sqrt", {"i32[2]"}, "element type int32 is not allowed here"},
      {"old axis", "Add-6 broadcast=1 axis=1", {"f32[2,3,4]", "f32[3]"}, "f32[2,3,4]"},
      {"never had one",
       "Sum-6 broadcast=1 axis=0",
       {"f32[2,3]", "f32[2]"},
       "shapes [2,3] and [2] do not broadcast"},
      {"slope", "PRelu", {"f32[n,8,5]", "f32[8,1]"}, "f32[n,8,5]"},
      {"X never grows", "PRelu", {"f32[1]", "f32[3]"}, "slope [3] does not broadcast to X [1]"},
      {"bound", "Clip", {"f32[2]", "f32[2]"}, "a bound must have one element, not the shape [2]"},
  });
}

TEST(Elementwise, FollowsSizes) {
  expect_inferred({
      {"sum", "Add", {"i64[2]{n,3}", "i64[]{m}"}, "i64[2]{m + n,m + 3}"},
      {"quotient", "Div", {"i64[2]{n,6}", "i64[]{2}"}, "i64[2]{floordiv(n, 2),3}"},
      {"sign in doubt", "Div", {"i64[2]{n,6}", "i64[2]{-2,2}"}, "i64[2]{?,3}"},
      {"remainder", "Mod", {"i64[3]{7,7,n}", "i64[3]{4,0,0}"}, "i64[3]{3,?,?}"},
      {"magnitude", "Abs", {"i64[2]{n,-2}"}, "i64[2]{n,2}"},
      {"int32 would wrap", "Mul", {"i32[2]{n,65536}", "i32[]{65536}"}, "i32[2]{65536*n,?}"},
      {"no size is -1", "Equal", {"i64[2]{n,-1}", "i64[]{-1}"}, "bool[2]{0,1}"},
      {"a size may be 1", "Equal", {"i64[1]{n}", "i64[]{1}"}, "bool[1]"},
      {"never below 0", "Less", {"i64[]{n}", "i64[]{0}"}, "bool[]{0}"},
      {"always at least 0", "GreaterOrEqual", {"i64[]{n}", "i64[]{0}"}, "bool[]{1}"},
      {"choice", "Where", {"bool[2]{0,1}", "i64[]{1}", "i64[2]{n,-1}"}, "i64[2]{n,1}"},
      {"no choice", "Where", {"bool[2]", "i64[2]{n,1}", "i64[2]{n,2}"}, "i64[2]{n,?}"},
      {"cast", "Cast to=6", {"i64[2]{n,4}"}, "i32[2]{n,4}"},
  });
}

TEST(Elementwise, IsDefinedForEveryInteger) {
  expect_computed({
      {"wraps", "Add", {"i8[2]{127,-128}", "i8[]{1}"}, "i8[2]{-128,-127}"},
      {"wraps", "Mul", {"u16[]{65535}", "u16[]{65535}"}, "u16[]{1}"},
      {"lowest", "Abs", {"i32[2]{-2147483648,-3}"}, "i32[2]{-2147483648,3}"},
      {"truncates", "Div", {"i32[2]{-7,-2147483648}", "i32[2]{2,-1}"}, "i32[2]{-3,-2147483648}"},
      {"by zero", "Div", {"u8[2]{1,2}", "u8[2]{1,0}"}, "integer division by zero"},
      {"by zero", "Mod", {"i64[]{1}", "i64[]{0}"}, "integer division by zero"},
      {"floors", "Mod", {"i32[3]{-7,7,-2147483648}", "i32[3]{3,-3,-1}"}, "i32[3]{2,-2,0}"},
      {"fmod", "Mod fmod=1", {"i32[2]{-7,7}", "i32[2]{3,-3}"}, "i32[2]{-1,1}"},
      {"exact", "Pow", {"i64[]{3}", "i32[]{39}"}, "i64[]{4052555153018976267}"},
      {"below 0", "Pow", {"i32[3]{2,1,-1}", "i64[]{-3}"}, "i32[3]{0,1,-1}"},
      {"saturates", "Pow", {"i32[]{10}", "f32[]{30}"}, "i32[]{2147483647}"},
      {"too far",
       "BitShift direction=LEFT",
       {"u32[2]{1,1}", "u32[2]{31,32}"},
       "u32[2]{2147483648,0}"},
      {"sign", "Sign", {"i16[3]{-5,0,9}"}, "i16[3]{-1,0,1}"},
  });
}

TEST(Elementwise, Computes) {
  expect_computed({
      {"NaN spreads", "Max", {"f32[2]{nan,1}", "f32[2]{1,nan}"}, "f32[2]{nan,nan}"},
      {"one input", "Sum", {"f16[2]{1,2}"}, "f16[2]{1,2}"},
      {"grows late", "Mean", {"f64[]{1}", "f64[]{2}", "f64[2]{3,6}"}, "f64[2]{2,3}"},
      {"strings", "Equal", {"str[2]{a,b}", "str[]{b}"}, "bool[2]{0,1}"},
      {"strings", "Where", {"bool[2]{1,0}", "str[]{a}", "str[2]{b,c}"}, "str[2]{a,c}"},
      {"only a maximum", "Clip", {"f32[3]{-inf,5,nan}", "none", "f32[]{1}"}, "f32[3]{-inf,1,nan}"},
      {"crossed bounds", "Clip", {"i32[2]{0,9}", "i32[]{5}", "i32[]{3}"}, "i32[2]{3,3}"},
      {"attributes", "Clip-6 min=0.0", {"f64[2]{-1,2}"}, "f64[2]{0,2}"},
      {"old axis",
       "Sub-6 broadcast=1 axis=0",
       {"f32[2,2]{1,2,3,4}", "f32[2]{1,3}"},
       "f32[2,2]{0,1,0,1}"},
      {"old slope", "PRelu-6", {"f32[1,2,2]{-1,-1,-1,1}", "f32[2]{2,3}"}, "f32[1,2,2]{-2,-2,-3,1}"},
      {"one sign", "IsInf detect_negative=0", {"f16[3]{inf,-inf,nan}"}, "bool[3]{1,0,0}"},
      {"roots", "Pow", {"f32[3]{-0,-inf,4}", "f32[]{0.5}"}, "f32[3]{0,inf,2}"},
      {"empty", "Add", {"f32[0,2]{}", "f32[2]{1,2}"}, "f32[0,2]{}"},
  });
}

TEST(Elementwise, MayWriteOverAnInputThatItReadsAgain) {
  Value x = Tensor::list<float>({1, 2});
  Value y = Tensor::list<float>({10, 20});
  Value* const inputs[] = {&x, &y, &x};
  Value* const outputs[] = {&x};
  Kernel(parse_operation("Sum")).op().run(Inputs(inputs), Outputs(outputs));
  EXPECT_EQ(show(x), "f32[2]{12,24}");
}

TEST(Map, RunsItsStepsInOrder) {
  expect_computed({
      {"(a + b) a",
       "troupe.Map inputs=2 steps=[Add,Mul] operands=[0,1,2,0]",
       {"f32[2]{1,2}", "f32[2,1]{0,1}"},
       "f32[2,2]{1,4,2,6}"},
      {"kept for later",
       "troupe.Map inputs=1 steps=[Neg,Abs,Sqrt,Sub] operands=[0,1,2,3,1]",
       {"f32[2]{4,9}"},
       "f32[2]{6,12}"},
      {"reads ahead",
       "troupe.Map inputs=1 steps=[Neg] operands=[1]",
       {"f32[]{1}"},
       "step 0 (Neg) lacks an operand"},
      {"unknown",
       "troupe.Map inputs=1 steps=[Conv] operands=[0]",
       {"f32[]{1}"},
       "there is no step Conv"},
      {"type",
       "troupe.Map inputs=1 steps=[Neg] operands=[0]",
       {"i8[]{1}"},
       "element type int8 is not allowed here"},
  });
}

TEST(Cast, ConvertsEveryKindOfElement) {
  expect_computed({
      {"saturates",
       "Cast to=6",
       {"f32[4]{3e9,-inf,nan,-1.9}"},
       "i32[4]{2147483647,-2147483648,0,-1}"},
      {"above int64", "Cast to=13", {"f64[]{1e19}"}, "u64[]{10000000000000000000}"},
      {"wraps", "Cast to=3", {"i16[]{200}"}, "i8[]{-56}"},
      {"four bits", "Cast to=22", {"i32[3]{7,8,-9}"}, "int4[3]{7,-8,7}"},
      {"truth", "Cast to=9", {"f16[3]{-0,nan,0.5}"}, "bool[3]{0,1,1}"},
      {"rounds once", "Cast to=10", {"f64[]{1.00048828125001}"}, "f16[]{1.001}"},
      {"float8", "Cast to=17", {"f32[2]{1e6,-inf}"}, "float8_e4m3fn[2]{448,-448}"},
      {"float8", "Cast to=19 saturate=0", {"f32[]{1e6}"}, "float8_e5m2[]{inf}"},
      {"scale up", "Cast to=24", {"f32[2]{2.1,4}"}, "float8_e8m0fnu[2]{4,4}"},
      {"scale down", "Cast to=24 round_mode=down", {"f32[]{3.9}"}, "float8_e8m0fnu[]{2}"},
      {"to text", "Cast to=8", {"f32[4]{0.1,3,nan,-inf}"}, "str[4]{0.1,3,NaN,-INF}"},
      {"from text", "Cast to=1", {"str[3]{1E2,+inf,NaN}"}, "f32[3]{100,inf,nan}"},
      {"exact", "Cast to=7", {"str[2]{9007199254740993,100.5}"}, "i64[2]{9007199254740993,100}"},
      {"no number", "Cast to=1", {"str[]{1x}"}, "\"1x\" is not a number that float64 can hold"},
      {"like", "CastLike", {"u8[]{3}", "f64[0]{}"}, "f64[]{3}"},
      {"bits", "BitCast to=6", {"f32[]{1}"}, "i32[]{1065353216}"},
      {"bits", "BitCast to=21", {"int4[]{-1}"}, "uint4[]{15}"},
      {"width", "BitCast to=7", {"f32[]{1}"}, "the bits of float32 cannot be read as int64"},
  });
}

}  // namespace
}  // namespace troupe::core
