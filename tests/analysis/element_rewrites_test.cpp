#include <fmt/core.h>
#include <gtest/gtest.h>

#include "tests/analysis/rewriting.hpp"

namespace troupe::core {
namespace {

constexpr GraphHead kElementGraph = {
    R"((float[b,s,700] x, float[b,s,700] z, float[s,1] column, float[700] w, float one, double[b] d,
          float[b,1,s,4] thin, float[b,s,0] nothing) => (y)
         <float two = {2}, int64[1] zero = {0}, int64[1] last = {-1}, int64[1] end = {9223372036854775807},
          int64[1] start = {-9223372036854775807}, int64[6] still = {0,0,0,0,0,0}, int64[6] shift = {0,0,1,0,0,-1},
          int64[4] heads = {0,0,7,100}, int64[2] rows = {-1,100}, int64[2] tail = {70,10}> {)"};

TEST(ElementChains, JoinWhatOnlyTheChainReads) {
  kElementGraph.expect_rewrites({
      {"a chain", "a = Mul(x, w) c = Add(a, column) y = Tanh(c)", "Map"},
      {"a diamond", "a = Add(x, z) c = Exp(a) e = Sin(a) y = Sub(c, e)", "Map"},
      {"read twice by one", "a = Sub(x, z) y = Mul(a, a)", "Map"},
      {"attributes", "a = HardSigmoid<alpha=0.7>(x) c = Sub(z, a) y = Elu<alpha=0.3>(c)", "Map"},
      {"bounds", "a = Pow(x, two) y = Clip(a, one, two)", "Map"},
      {"short rows", "a = Mul(thin, column) y = Cos(a)", "Map"},
      {"a bound is left out", "a = Neg(x) y = Clip(a, one)", "Neg Clip"},
      {"read elsewhere", "a = Neg(x) c = Exp(a) y = Concat<axis=0>(a, c)", "Neg Exp Concat"},
      {"would be repeated", "a = Exp(column) y = Add(x, a)", "Exp Add"},
      {"scalars", "a = Neg(one) y = Exp(a)", "Neg Exp"},
      {"float64", "a = Neg(d) y = Exp(a)", "Neg Exp"},
  });
}

TEST(ElementChains, AreCutWhereTheyGrowTooLong) {
  std::string nodes = "v0 = Neg(x)";
  for (int i = 1; i < 40; ++i) nodes += fmt::format(" v{} = Sub(z, v{})", i, i - 1);
  kElementGraph.expect_rewrites({{"41 steps", nodes + " y = Abs(v39)", "Map Map Map"}});
}

TEST(DropIdleMovement, KeepsWhatChangesAnything) {
  kElementGraph.expect_rewrites({
      {"cast", "a = Cast<to=1>(x) y = Neg(a)", "Neg"},
      {"expand", "n = Shape(z) a = Expand(x, n) y = Neg(a)", "Neg"},
      {"slice", "a = Slice(x, zero, end) y = Neg(a)", "Neg"},
      {"pad", "a = Pad(x, still) y = Neg(a)", "Neg"},
      {"empty part", "a = Concat<axis=2>(nothing, x) y = Neg(a)", "Neg"},
      {"reversed", "y = Slice(x, last, start, last, last)", "Slice"},
      {"shifted", "y = Pad(x, shift)", "Pad"},
  });
}

TEST(MergeTransposes, ComposesPermutations) {
  kElementGraph.expect_rewrites({
      {"two", "a = Transpose<perm=[1,0,2]>(x) y = Transpose<perm=[0,2,1]>(a)", "Transpose"},
      {"inverse", "a = Transpose<perm=[1,2,0]>(x) c = Transpose<perm=[2,0,1]>(a) y = Neg(c)",
       "Neg"},
  });
}

TEST(MergeViews, LeavesOneReshapeWithAConstantShape) {
  kElementGraph.expect_rewrites({
      {"two", "a = Reshape(x, heads) y = Reshape(a, rows)", "Reshape"},
      {"there and back", "a = Unsqueeze(x, zero) c = Squeeze(a, zero) y = Neg(c)", "Neg"},
      {"computed", "n = Shape<end=2>(x) t = Concat<axis=0>(n, tail) y = Reshape(x, t)", "Reshape"},
      {"a one moves", "y = Transpose<perm=[0,3,1,2]>(thin)", "Transpose"},
      {"only a one moves", "y = Transpose<perm=[0,2,1,3]>(thin)", "Squeeze Unsqueeze"},
      {"symbols stay put", "y = Transpose(column)", "Reshape"},
  });
}

}  // namespace
}  // namespace troupe::core
