#include <gtest/gtest.h>

#include "tests/analysis/rewriting.hpp"

namespace troupe::core {
namespace {

constexpr GraphHead kProductGraph = {
    R"((float[b,s,8] x, float[b,s,20] r, float[s,1] column, float[1,8] row, int64[b,s] ids, float[s,8] m,
          float[8,20] w, float[8,20] w2, float[20,8] wt, float[20] wb, float[1,20] wrow, float[8,1] wthin,
          float16[8,20] whalf, float16[s,8] half) => (y)
         <float two = {2}, float three = {3}, int64[2] flat = {-1,8}, int64[3] parts = {3,12,5}, int64[1] twenty = {20},
          int64[1] back = {-7}, int64[1] last = {-1}> {)"};

TEST(PackProduct, TakesMatMulAndGemmWithAConstantMatrix) {
  kProductGraph.expect_rewrites({
      {"plain", "y = MatMul(x, w)", "Linear"},
      {"transposed", "t = Transpose(wt) y = MatMul(x, t)", "Linear"},
      {"widened", "t = Cast<to=1>(whalf) y = MatMul(x, t)", "Linear"},
      {"float16", "y = MatMul(half, whalf)", "Linear"},
      {"all of Gemm", "y = Gemm<alpha=0.5, beta=3.0, transB=1>(m, wt, wrow)", "Linear"},
      {"an addend for each row", "y = Gemm(m, w, column)", "Linear"},
      {"one column is mostly padding", "y = MatMul(x, wthin)", "MatMul"},
  });
}

TEST(AbsorbEpilogue, TakesWhatFollowsInTheKernelsOrderOnly) {
  kProductGraph.expect_rewrites({
      {"all", "p = MatMul(x, w) d = Div(p, two) a = Add(wb, d) e = Add(r, a) y = Gelu(e)",
       "Linear"},
      {"bias after the residual", "p = MatMul(x, w) a = Add(p, r) y = Add(a, wb)", "Linear Add"},
      {"scale after the bias", "p = MatMul(x, w) a = Add(p, wb) y = Mul(a, two)", "Linear Mul"},
      {"no exact reciprocal", "p = MatMul(x, w) y = Div(p, three)", "Linear Div"},
      {"a residual that broadcasts", "p = MatMul(x, w) y = Add(p, column)", "Linear"},
      {"a sum of products", "p = MatMul(x, w) q = MatMul(x, w2) y = Add(p, q)", "Linear Linear"},
      {"after the activation", "p = MatMul(x, w) a = Relu(p) y = Add(a, r)", "Linear Add"},
      {"scale after the residual", "p = MatMul(x, w) a = Add(p, r) y = Mul(a, two)", "Linear Mul"},
      {"the product divides", "p = MatMul(x, w) e = Sigmoid(p) y = Div(two, e)", "Linear Div"},
      {"the product is repeated", "p = MatMul(row, w) y = Add(p, column)", "Linear Add"},
      {"read twice", "p = MatMul(x, w) y = Add(p, p)", "Linear Add"},
  });
}

TEST(ProductRewrites, JoinAndPartLayers) {
  kProductGraph.expect_rewrites({
      {"unflatten",
       "f = Reshape(x, flat) p = Gemm(f, w, wb) n = Shape<end=2>(x) t = Concat<axis=0>(n, "
       "twenty) "
       "u = Reshape(p, t) y = Add(u, r)",
       "Linear"},
      {"split",
       "p = MatMul(x, w) a = Add(p, wb) q, k, v = Split<axis=2>(a, parts) y = "
       "Concat<axis=2>(v, k, "
       "q)",
       "LinearGroup Concat"},
      {"slices", "p = MatMul(x, w) q = Slice(p, back, twenty, last) y = Relu(q)", "Linear"},
      {"gate", "g = MatMul(x, w) e = Sigmoid(g) a = Mul(e, g) u = MatMul(x, w2) y = Mul(u, a)",
       "LinearGroup"},
      {"gate from halves",
       "p = MatMul(x, w) g, u = Split<axis=-1, num_outputs=2>(p) a = Gelu(g) y = Mul(a, u)",
       "LinearGroup"},
      {"group", "p = MatMul(x, w) q = MatMul(x, w2) t = Tanh(q) y = Concat<axis=0>(p, t)",
       "LinearGroup Concat"},
      {"transposes", "t = Transpose<perm=[0,2,1]>(x) y = MatMul(t, r)", "StridedMatMul"},
      {"batch moves",
       "t = Transpose<perm=[1,2,0]>(x) u = Transpose<perm=[1,0,2]>(r) y = MatMul(t, u)",
       "StridedMatMul"},
  });
}

TEST(TieEmbedding, LooksUpInThePackedTable) {
  EXPECT_EQ(
      operators_after_rewrites(R"((int64[b,s] ids, float[5000,40] w) => (y) <int64 step = {-4097}> {
      far = Mul(ids, step) e = Gather(w, far) t = Transpose(w) y = MatMul(e, t) })"),
      "Mul GatherColumns Linear");
  EXPECT_EQ(operators_after_rewrites(R"((int64[b,s] ids, float[40,5000] w) => (y) {
      t = Transpose(w) e = Gather(t, ids) y = MatMul(e, w) })"),
            "GatherColumns Linear");
}

}  // namespace
}  // namespace troupe::core
