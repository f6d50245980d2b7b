#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/analysis/rewriting.hpp"

namespace troupe::core {
namespace {

using testing::HasSubstr;
using testing::Not;

std::string formula_operators(std::string_view nodes) {
  return operators_after_rewrites(
      R"((float[b,s,8] x, float[8] wg, float[8] wb) => (y)
         <float half = {0.5}, float one = {1}, float two = {2}, float three = {3}, float root = {1.4142135},
          float inverse = {0.70710678}, float slope = {0.7978845608}, float cubic = {0.044715},
          float quick = {1.702}, float eps = {0.01}, float minus_half = {-0.5}, float[1,1,1,1] wide = {0.5}> {)" +
          std::string(nodes) + "}",
      17);
}

TEST(FuseActivation, RecognisesAnyGrouping) {
  const RewriteRow cases[] = {
      {"half last", "a = Div(x, root) e = Erf(a) p = Add(e, one) m = Mul(x, p) y = Mul(m, half)",
       "Gelu"},
      {"half first",
       "h = Mul(half, x) a = Mul(inverse, x) e = Erf(a) p = Add(one, e) y = Mul(h, p)", "Gelu"},
      {"distributed", "a = Div(x, root) e = Erf(a) h = Div(e, two) p = Add(h, half) y = Mul(p, x)",
       "Gelu"},
      {"tanh with Pow",
       "c = Pow(x, three) k = Mul(c, cubic) a = Add(x, k) u = Mul(a, slope) t = Tanh(u) p = Add(t, "
       "one) h = Mul(x, half) y = Mul(h, p)",
       "Gelu"},
      {"tanh factored",
       "k = Mul(cubic, x) q = Mul(k, x) a = Add(one, q) l = Mul(x, slope) u = Mul(l, a) t = "
       "Tanh(u) p = Add(t, one) m = Mul(x, p) y = Mul(half, m)",
       "Gelu"},
      {"SiLU", "e = Sigmoid(x) y = Mul(e, x)", "Swish"},
      {"quick GELU", "a = Mul(quick, x) e = Sigmoid(a) y = Mul(x, e)", "Swish"},
  };
  for (const RewriteRow& c : cases) EXPECT_EQ(formula_operators(c.nodes), c.want) << c.why;
}

TEST(FuseNormalization, RecognisesEachWayToDivideByTheRoot) {
  const std::string layer =
      "m = ReduceMean<axes=[-1]>(x) d = Sub(x, m) q = Pow(d, two) v = ReduceMean<axes=[2]>(q) e = "
      "Add(v, eps) r = Sqrt(e) ";
  const std::string rms = "q = Mul(x, x) v = ReduceMean<axes=[-1]>(q) e = Add(eps, v) ";
  const std::pair<std::string, std::string_view> cases[] = {
      {layer + "n = Div(d, r) g = Mul(n, wg) y = Add(wb, g)", "LayerNormalization"},
      {layer + "y = Div(d, r)", "LayerNormalization"},
      {layer + "i = Reciprocal(r) f = Mul(i, wg) a = Mul(x, f) c = Mul(m, f) o = Sub(wb, c) y = "
               "Add(a, o)",
       "LayerNormalization"},
      {rms + "r = Sqrt(e) i = Div(one, r) n = Mul(x, i) y = Mul(wg, n)", "RMSNormalization"},
      {rms + "i = Pow(e, minus_half) n = Mul(i, x) g = Mul(n, wg) y = Add(g, wb)",
       "RMSNormalization Add"},
      {"q = Pow(x, two) v = ReduceMean<axes=[1,2]>(q) r = Sqrt(v) n = Div(x, r) y = Mul(n, wg)",
       "RMSNormalization"},
  };
  for (const auto& [nodes, want] : cases) EXPECT_EQ(formula_operators(nodes), want) << nodes;
}

TEST(FusedFormulas, LeaveLookalikesAlone) {
  const RewriteRow cases[] = {
      {"another constant",
       "a = Div(x, two) e = Erf(a) p = Add(e, one) m = Mul(x, p) y = Mul(m, half)", "Gelu"},
      {"another rank", "a = Div(x, root) e = Erf(a) p = Add(e, one) m = Mul(x, p) y = Mul(m, wide)",
       "Gelu"},
      {"an offset", "a = Add(x, one) e = Sigmoid(a) y = Mul(x, e)", "Swish"},
      {"a middle axis", "q = Pow(x, two) v = ReduceMean<axes=[1]>(q) r = Sqrt(v) y = Div(x, r)",
       "Normalization"},
      {"upside down", "q = Pow(x, two) v = ReduceMean<axes=[2]>(q) r = Sqrt(v) y = Div(r, x)",
       "Normalization"},
  };
  for (const RewriteRow& c : cases) {
    const std::string operators = formula_operators(c.nodes);
    EXPECT_THAT(operators, Not(HasSubstr(std::string(c.want)))) << c.why;
    EXPECT_THAT(operators, Not(HasSubstr("rewrites:"))) << c.why;
  }
}

TEST(FusedFormulas, LeaveOutWhatOldOpsetsLineUpWithAnotherAxis) {
  const auto operators = [](const std::string& nodes) {
    return operators_after_rewrites("(float[4,4] x, float[4] w) => (y) {" + nodes + "}", 6);
  };
  EXPECT_EQ(operators("q = Mul(x, x) v = ReduceMean<axes=[1]>(q) r = Sqrt(v) "
                      "n = Div<broadcast=1>(x, r) y = Mul<broadcast=1, axis=0>(n, w)"),
            "RMSNormalization Mul");
  EXPECT_EQ(operators("l, h = Split<axis=1>(x) n = Neg(h) t = Concat<axis=1>(n, l) "
                      "a = Mul<broadcast=1, axis=0>(x, w) c = Mul<broadcast=1, axis=0>(t, w) "
                      "y = Add(a, c)"),
            "Split Neg Concat Mul Mul Add");
}

std::string rotary_operators(std::string_view nodes) {
  return operators_after_rewrites(
      R"((float[b,s,3,8] u, float[b,1,s,8] cos, float[b,1,s,8] sin) => (y)
         <int64[1] zero = {0}, int64[1] four = {4}, int64[1] end = {99}, int64[1] last = {-1},
          int64[1] one = {1}, int64[1] two = {2}, int64[4] flat = {0,0,0,8}> {
         x = Transpose<perm=[0,2,1,3]>(u) )" +
      std::string(nodes) + " a = Mul(cos, x) c = Mul(t, sin) y = Add(c, a) }");
}

TEST(FuseRotary, NeedsTheSecondOfEachPairNegatedAndFirst) {
  EXPECT_EQ(rotary_operators("e = Slice(x, zero, end, last, two) o = Slice(x, one, end, last, two) "
                             "n = Neg(o) i = Unsqueeze(n, last) j = Unsqueeze(e, last) k = "
                             "Concat<axis=4>(i, j) t = Reshape(k, flat)"),
            "RotatePairs");
  EXPECT_EQ(rotary_operators("l = Slice(x, zero, four, last) h = Slice(x, four, end, last) n = "
                             "Neg(h) t = Concat<axis=3>(n, l)"),
            "RotatePairs");
  EXPECT_EQ(rotary_operators(
                "l, h = Split<axis=-1, num_outputs=2>(x) n = Neg(h) t = Concat<axis=-1>(n, l)"),
            "RotatePairs");
  EXPECT_THAT(rotary_operators(
                  "l, h = Split<axis=-1, num_outputs=2>(x) n = Neg(l) t = Concat<axis=-1>(n, h)"),
              testing::StartsWith("Transpose Split"));
}

// The nodes make the weights `p` from the heads `q` and `k`.
std::string attention_operators(std::string_view nodes) {
  return operators_after_rewrites(
      R"((float[b,s,4,8] queries, float[b,t,4,8] keys, float[b,t,4,6] values, float[b,1,s,t] mask,
          bool[s,t] sees, bool[s,1] awake) => (y)
         <float two = {2}, float zero = {0}, float lowest = {-3.4028234e38}, float never = {-inf}, float mild = {-3}> {
         q = Transpose<perm=[0,2,1,3]>(queries) k = Transpose<perm=[0,2,3,1]>(keys)
         v = Transpose<perm=[0,2,1,3]>(values) )" +
      std::string(nodes) + " o = MatMul(p, v) y = Transpose<perm=[0,2,1,3]>(o) }");
}

TEST(FuseAttention, TakesScalesMasksAndGuards) {
  const RewriteRow cases[] = {
      {"bare", "a = MatMul(q, k) p = Softmax(a)", "FusedAttention"},
      {"scaled after", "a = MatMul(q, k) d = Div(a, two) m = Add(mask, d) p = Softmax(m)",
       "FusedAttention"},
      {"scaled before",
       "e = Div(q, two) f = Div(k, two) a = MatMul(e, f) m = Add(a, mask) p = Softmax(m)",
       "FusedAttention"},
      {"a factor that could overflow", "e = Mul(q, two) a = MatMul(e, k) p = Softmax(a)",
       "Transpose Mul FusedAttention"},
      {"soft cap",
       "a = MatMul(q, k) d = Div(a, two) h = Tanh(d) c = Mul(h, two) m = Add(c, mask) p = "
       "Softmax(m)",
       "FusedAttention"},
      {"filled", "a = MatMul(q, k) m = Where(sees, lowest, a) p = Softmax(m)",
       "Where FusedAttention"},
      {"whole rows filled stay uniform",
       "a = MatMul(q, k) m = Where(awake, a, lowest) p = Softmax(m)", "Where FusedAttention"},
      {"added, then filled",
       "a = MatMul(q, k) e = Add(a, mask) m = Where(sees, e, lowest) p = Softmax(m)",
       "Where FusedAttention"},
      {"clamped", "a = MatMul(q, k) e = Add(a, mask) m = Max(e, lowest) p = Softmax(m)",
       "FusedAttention"},
      {"guarded",
       "a = MatMul(q, k) m = Where(awake, a, never) e = Softmax(m) n = IsNaN(e) p = Where(n, zero, "
       "e)",
       "Where FusedAttention"},
      {"unguarded NaN stays", "a = MatMul(q, k) m = Where(awake, a, never) p = Softmax(m)",
       "Where FusedAttention"},
      {"a fill that is a score", "a = MatMul(q, k) m = Where(sees, a, mild) p = Softmax(m)",
       "Where FusedAttention"},
      {"over the queries", "a = MatMul(q, k) p = Softmax<axis=2>(a)",
       "StridedMatMul Softmax StridedMatMul Transpose"},
  };
  for (const RewriteRow& c : cases) EXPECT_EQ(attention_operators(c.nodes), c.want) << c.why;
}

TEST(FuseAttention, SharesRepeatedHeads) {
  EXPECT_EQ(operators_after_rewrites(
                R"((float[2,6,s,8] q, float[2,2,5,8] keys, float[2,2,5,8] values) => (y)
      <int64[1] axis = {2}, int64[5] repeats = {1,1,3,1,1}, int64[4] heads = {2,6,5,8}> {
      a = Unsqueeze(keys, axis) b = Expand(a, repeats) c = Reshape(b, heads) k = Transpose<perm=[0,1,3,2]>(c)
      d = Unsqueeze(values, axis) e = Tile(d, repeats) v = Reshape(e, heads)
      m = MatMul(q, k) p = Softmax(m) y = MatMul(p, v) })"),
            "FusedAttention");
}

TEST(FuseAttention, LooksThroughFoldedBatchesAndCasts) {
  EXPECT_EQ(
      operators_after_rewrites(
          R"((float[2,3,5,8] q, float[2,3,5,8] k, float[2,3,5,8] v, float[2,1,5,5] mask) => (y)
      <int64[3] fold = {6,5,-1}, int64[4] unfold = {2,3,5,-1}, float half = {0.5}> {
      a = Reshape(q, fold) b = Reshape(k, fold) c = Reshape(v, fold) t = Transpose<perm=[0,2,1]>(b)
      m = MatMul(a, t) h = Mul(half, m) u = Reshape(h, unfold) e = Add(u, mask) f = Reshape(e, fold)
      p = Softmax<axis=2>(f) o = MatMul(p, c) y = Reshape(o, unfold) })",
          11),
      "FusedAttention");
  EXPECT_EQ(
      operators_after_rewrites(R"((float16[b,s,8] q, float16[b,8,t] k, float16[b,t,4] v) => (y) {
      m = MatMul(q, k) f = Cast<to=1>(m) p = Softmax(f) h = Cast<to=10>(p) y = MatMul(h, v) })"),
      "FusedAttention");
}

TEST(FuseAttention, TakesThreeAxesAndFoldedTransposes) {
  EXPECT_EQ(operators_after_rewrites(R"((float[b,s,8] q, float[b,t,8] keys, float[b,t,4] v) => (y) {
      k = Transpose<perm=[0,2,1]>(keys) m = MatMul(q, k) p = Softmax<axis=2>(m) y = MatMul(p, v) })",
                                     11),
            "FusedAttention");
  EXPECT_EQ(operators_after_rewrites(R"((float[2,3,5,8] x) => (y)
      <int64[3] fold = {-1,5,8}, int64[4] unfold = {2,3,8,5}> {
      f = Reshape(x, fold) t = Transpose<perm=[0,2,1]>(f) y = Reshape(t, unfold) })"),
            "Transpose");
}

}  // namespace
}  // namespace troupe::core
