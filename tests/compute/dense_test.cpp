// Products, softmax, normalisations and attention, as operators.

#include "tests/support/operator_rows.hpp"

namespace troupe::core {
namespace {

TEST(MatMul, BroadcastsBatchesAndDropsTheAxesOfVectors) {
  expect_inferred({
      {"batches broadcast", "MatMul", {"f32[b,1,s,8]", "f32[4,8,t]"}, "f32[b,4,s,t]"},
      {"a vector on the left", "MatMul", {"f32[8]", "f32[b,8,t]"}, "f32[b,t]"},
      {"two vectors", "MatMul", {"f32[8]", "f32[8]"}, "f32[]"},
      {"unknown rank", "MatMul", {"f32[...]", "f32[8,2]"}, "f32[...]"},
      {"depth", "MatMul", {"f32[2,3]", "f32[4,5]"}, "cannot multiply [2,3] by [4,5]"},
      {"a scalar", "MatMul", {"f32[]", "f32[1]"}, "cannot multiply [] by [1]"},
      {"two types", "MatMul", {"f32[1]", "f64[1]"}, "input 1 is float64, but input 0 is float32"},
      {"bytes", "MatMul", {"i8[1]", "i8[1]"}, "element type int8 is not allowed here"},
  });
  expect_computed({
      {"a vector on the right",
       "MatMul",
       {"f32[2,1,2]{1,2,3,4}", "f32[2]{10,1}"},
       "f32[2,1]{12,34}"},
      {"a vector on the left", "MatMul", {"f32[2]{1,2}", "f32[2,2,1]{1,2,3,4}"}, "f32[2,1]{5,11}"},
      {"batches broadcast",
       "MatMul",
       {"f32[2,1,1,1]{1,2}", "f32[3,1,1]{1,2,3}"},
       "f32[2,3,1,1]{1,2,3,2,4,6}"},
      {"strided",
       "troupe.StridedMatMul left_perm=[1,0]",
       {"f32[2,2]{1,2,3,4}", "f32[2]{10,1}"},
       "f32[2]{13,24}"},
      {"no depth", "MatMul", {"f32[2,0]{}", "f32[0,1]{}"}, "f32[2,1]{0,0}"},
      {"float16", "MatMul", {"f16[1,2]{1,2}", "f16[2,1]{3,4}"}, "f16[1,1]{11}"},
      {"integers wrap",
       "MatMul",
       {"i64[1,2]{4294967296,1}", "i64[2,1]{4294967296,-7}"},
       "i64[1,1]{-7}"},
  });
}

TEST(Gemm, ScalesAndAddsInEveryType) {
  expect_inferred({
      {"both transposed", "Gemm transA=1 transB=1", {"f32[8,n]", "f32[5,8]", "f32[5]"}, "f32[n,5]"},
      {"C never grows the product",
       "Gemm",
       {"f32[1,2]", "f32[2,3]", "f32[2,3]"},
       "C [2,3] does not broadcast to the product [1,3]"},
      {"a vector", "Gemm", {"f32[2]", "f32[2,3]"}, "float32[2] is not a matrix"},
  });
  expect_computed({
      {"an addend for each row",
       "Gemm alpha=2.0 beta=3.0",
       {"f32[2,1]{1,2}", "f32[1,2]{1,10}", "f32[2,1]{1,2}"},
       "f32[2,2]{5,23,10,46}"},
      {"a bias", "Gemm", {"f32[2,1]{1,2}", "f32[1,2]{1,10}", "f32[2]{1,2}"}, "f32[2,2]{2,12,3,22}"},
      {"no depth", "Gemm", {"f32[1,0]{}", "f32[0,2]{}", "f32[]{7}"}, "f32[1,2]{7,7}"},
      {"float64",
       "Gemm alpha=0.5 transA=1",
       {"f64[2,1]{1,2}", "f64[2,1]{3,4}", "f64[]{1}"},
       "f64[1,1]{6.5}"},
      {"beyond a double's precision",
       "Gemm",
       {"i64[1,1]{9007199254740993}", "i64[1,1]{1}", "i64[]{2}"},
       "i64[1,1]{9007199254740995}"},
  });
}

TEST(Linear, ChecksItsPackedMatrix) {
  expect_inferred({
      {"whole panels", "troupe.PackMatrix columns=17", {"f32[8,20]"}, "f32[2,8,16]"},
      {"too few columns",
       "troupe.PackMatrix columns=17 first_column=4",
       {"f32[8,20]"},
       "float32[8,20] has no 17 columns from 4 on"},
      {"bias and residual",
       "troupe.Linear columns=20",
       {"f32[b,8]", "f32[2,8,16]", "f32[20]", "f32[b,20]"},
       "f32[b,20]"},
      {"too few panels",
       "troupe.Linear columns=40",
       {"f32[b,8]", "f32[2,8,16]"},
       "float32[2,8,16] is not a packed matrix of 40 columns"},
      {"depth",
       "troupe.Linear columns=20",
       {"f32[b,9]", "f32[2,8,16]"},
       "cannot multiply [b,9] by [8,20]"},
  });
  expect_computed({{"index",
                    "troupe.GatherColumns columns=2",
                    {"f32[1,1,16]{1,2,0,0,0,0,0,0,0,0,0,0,0,0,0,0}", "i64[1]{2}"},
                    "index 2 is out of range for an axis of size 2"}});
}

TEST(Softmax, FlattensFromItsAxisBeforeOpset13) {
  expect_computed({
      {"flattened", "Softmax-11", {"f32[1,2,2]{0,0,0,0}"}, "f32[1,2,2]{0.25,0.25,0.25,0.25}"},
      {"a middle axis", "Softmax axis=1", {"f32[1,2,2]{0,5,0,-inf}"}, "f32[1,2,2]{0.5,1,0.5,0}"},
      {"large", "Softmax", {"f64[2]{1000,1000}"}, "f64[2]{0.5,0.5}"},
      {"large", "LogSoftmax", {"f32[2]{10000,9800}"}, "f32[2]{0,-200}"},
      {"empty", "Softmax", {"f32[2,0]{}"}, "f32[2,0]{}"},
      {"integers", "Softmax", {"i32[1]{1}"}, "element type int32 is not allowed here"},
  });
}

TEST(Normalizations, ScaleEachRowGroupOrLane) {
  expect_inferred({
      {"statistics",
       "LayerNormalization:3 axis=1",
       {"f16[n,4,5]", "f16[5]"},
       "f16[n,4,5] f32[n,1,1] f32[n,1,1]"},
      {"scale",
       "LayerNormalization",
       {"f32[n,4]", "f32[5]"},
       "scale [5] does not broadcast to X [n,4]"},
      {"the scale's type", "RMSNormalization", {"f16[n,4]", "f32[4]"}, "f32[n,4]"},
      {"groups",
       "GroupNormalization num_groups=3",
       {"f32[n,4,2]", "f32[4]", "f32[4]"},
       "4 channels do not make 3 equal groups"},
      {"scale",
       "InstanceNormalization",
       {"f32[n,4,2]", "f32[3]", "f32[4]"},
       "scale [3] does not have 4 elements"},
  });
  expect_computed({
      {"a large mean",
       "LayerNormalization:3 epsilon=0.0",
       {"f32[1,2]{10001,10005}", "f32[2]{1,3}", "f32[]{1}"},
       "f32[1,2]{0,4} f32[1,1]{10003} f32[1,1]{0.5}"},
      {"a scale for each row",
       "LayerNormalization epsilon=0.0",
       {"f64[2,2]{1,3,1,3}", "f64[2,1]{1,5}"},
       "f64[2,2]{-1,1,-5,5}"},
      {"no mean", "RMSNormalization epsilon=0.0", {"f32[2]{1,7}", "f32[2]{5,10}"}, "f32[2]{1,14}"},
      {"a scale for each group",
       "GroupNormalization-18 num_groups=1 epsilon=0.0",
       {"f32[1,2]{1,3}", "f32[1]{2}", "f32[1]{1}"},
       "f32[1,2]{-1,3}"},
      {"a scale for each channel",
       "GroupNormalization num_groups=1 epsilon=0.0",
       {"f32[1,2]{1,3}", "f32[2]{2,3}", "f32[2]{1,0}"},
       "f32[1,2]{-1,3}"},
      {"each channel alone",
       "InstanceNormalization epsilon=0.0",
       {"f32[1,2,2]{1,3,8,4}", "f32[2]{1,2}", "f32[2]{0,1}"},
       "f32[1,2,2]{-1,1,3,-1}"},
      {"columns",
       "MeanVarianceNormalization axes=[0]",
       {"f32[2,2]{1,5,3,5}"},
       "f32[2,2]{-1,0,1,0}"},
      {"magnitudes",
       "LpNormalization axis=0 p=1",
       {"f32[2,2]{-1,0,3,0}"},
       "f32[2,2]{-0.25,0,0.75,0}"},
      {"squares", "LpNormalization", {"f32[2]{3,4}"}, "f32[2]{0.6,0.8}"},
  });
}

TEST(RotaryEmbedding, TurnsHalvesOrNeighbours) {
  const std::string_view x = "f32[1,1,1,4]{1,2,3,4}";
  expect_computed({
      {"halves",
       "RotaryEmbedding",
       {x, "f32[1,1,2]{0,1}", "f32[1,1,2]{1,0}"},
       "f32[1,1,1,4]{-3,2,1,4}"},
      {"neighbours",
       "RotaryEmbedding interleaved=1",
       {x, "f32[1,1,2]{0,1}", "f32[1,1,2]{1,0}"},
       "f32[1,1,1,4]{-2,1,3,4}"},
      {"a part, by position",
       "RotaryEmbedding rotary_embedding_dim=2",
       {x, "f32[2,1]{1,0}", "f32[2,1]{0,1}", "i64[1,1]{1}"},
       "f32[1,1,1,4]{-2,1,3,4}"},
      {"position",
       "RotaryEmbedding rotary_embedding_dim=2",
       {x, "f32[2,1]{1,0}", "f32[2,1]{0,1}", "i64[1,1]{2}"},
       "position 2 is out of range for a cache of 2"},
      {"too many",
       "RotaryEmbedding rotary_embedding_dim=6",
       {x, "f32[1,1,3]{1,1,1}", "f32[1,1,3]{0,0,0}"},
       "cannot rotate 6 elements of a head of size 4"},
  });
}

TEST(Attention, HidesKeysAndKeepsThePast) {
  expect_inferred({
      {"heads by attribute, and a past",
       "Attention:4 q_num_heads=4 kv_num_heads=2",
       {"f32[b,s,32]", "f32[b,s,16]", "f32[b,s,10]", "none", "f32[b,2,p,8]", "f32[b,2,p,5]"},
       "f32[b,s,20] f32[b,2,p + s,8] f32[b,2,p + s,5] f32[b,4,s,p + s]"},
      {"groups",
       "Attention",
       {"f32[1,3,s,8]", "f32[1,2,t,8]", "f32[1,2,t,8]"},
       "3 heads of queries cannot share 2 heads of keys"},
      {"no heads",
       "Attention",
       {"f32[1,s,8]", "f32[1,t,8]", "f32[1,t,8]"},
       "Q [1,s,8] has 3 axes, so it needs a number of heads"},
      {"mask",
       "Attention",
       {"f32[1,1,2,8]", "f32[1,1,3,8]", "f32[1,1,3,8]", "bool[2,4]"},
       "attn_mask [2,4] does not broadcast to the scores [1,1,2,3]"},
  });
  const std::string_view zeros = "f32[1,1,2,1]{0,0}";
  const std::string_view values = "f32[1,1,2,1]{2,4}";
  expect_computed({
      {"causal", "Attention is_causal=1", {zeros, zeros, values}, "f32[1,1,2,1]{2,3}"},
      {"a query that sees nothing",
       "Attention",
       {zeros, zeros, values, "bool[2,2]{0,0,0,1}"},
       "f32[1,1,2,1]{0,4}"},
      {"a single key broadcasts",
       "Attention-23",
       {zeros, zeros, values, "f32[1]{0}"},
       "f32[1,1,2,1]{3,3}"},
      {"a single key is padded",
       "Attention-24",
       {zeros, zeros, values, "f32[1]{0}"},
       "f32[1,1,2,1]{2,2}"},
      {"key counts",
       "Attention",
       {zeros, zeros, values, "none", "none", "none", "i64[1]{1}"},
       "f32[1,1,2,1]{2,2}"},
      {"no keys", "Attention", {zeros, "f32[1,1,0,1]{}", "f32[1,1,0,1]{}"}, "f32[1,1,2,1]{0,0}"},
      {"after the past",
       "Attention is_causal=1",
       {zeros, zeros, values, "none", "f32[1,1,1,1]{0}", "f32[1,1,1,1]{6}"},
       "f32[1,1,2,1]{4,4}"},
      {"values of another type",
       "Attention",
       {"f64[1,1,1,1]{0}", "f64[1,1,2,1]{0,0}", values},
       "f64[1,1,1,1]{3}"},
  });
}

}  // namespace
}  // namespace troupe::core
