// Products, softmax, normalisations and attention, as operators.

#include <gtest/gtest.h>

#include "tests/support/literals.hpp"

namespace troupe::core {
namespace {

struct DenseCase {
  std::string_view operation;
  std::vector<std::string_view> inputs;
  std::string_view want;
};

void expect_all_inferred(std::initializer_list<DenseCase> cases) {
  for (const DenseCase& c : cases)
    EXPECT_EQ(inferred(c.operation, c.inputs), c.want) << c.operation;
}

void expect_all_computed(std::initializer_list<DenseCase> cases) {
  for (const DenseCase& c : cases)
    EXPECT_EQ(computed(c.operation, c.inputs), c.want) << c.operation;
}

TEST(MatMul, BroadcastsBatchesAndDropsTheAxesOfVectors) {
  expect_all_inferred({
      {"MatMul", {"f32[b,1,s,8]", "f32[4,8,t]"}, "f32[b,4,s,t]"},
      {"MatMul", {"f32[8]", "f32[b,8,t]"}, "f32[b,t]"},
      {"MatMul", {"f32[8]", "f32[8]"}, "f32[]"},
      {"MatMul", {"f32[...]", "f32[8,2]"}, "f32[...]"},
      {"MatMul", {"f32[2,3]", "f32[4,5]"}, "cannot multiply [2,3] by [4,5]"},
      {"MatMul", {"f32[]", "f32[1]"}, "cannot multiply [] by [1]"},
      {"MatMul", {"f32[1]", "f64[1]"}, "input 1 is float64, but input 0 is float32"},
      {"MatMul", {"i8[1]", "i8[1]"}, "element type int8 is not allowed here"},
  });
  expect_all_computed({
      {"MatMul", {"f32[2,1,2]{1,2,3,4}", "f32[2]{10,1}"}, "f32[2,1]{12,34}"},
      {"MatMul", {"f32[2]{1,2}", "f32[2,2,1]{1,2,3,4}"}, "f32[2,1]{5,11}"},
      {"MatMul", {"f32[2,1,1,1]{1,2}", "f32[3,1,1]{1,2,3}"}, "f32[2,3,1,1]{1,2,3,2,4,6}"},
      {"troupe.StridedMatMul left_perm=[1,0]",
       {"f32[2,2]{1,2,3,4}", "f32[2]{10,1}"},
       "f32[2]{13,24}"},
      {"MatMul", {"f32[2,0]{}", "f32[0,1]{}"}, "f32[2,1]{0,0}"},
      {"MatMul", {"f16[1,2]{1,2}", "f16[2,1]{3,4}"}, "f16[1,1]{11}"},
      {"MatMul", {"i64[1,2]{4294967296,1}", "i64[2,1]{4294967296,-7}"}, "i64[1,1]{-7}"},
  });
}

TEST(Gemm, ScalesAndAddsInEveryType) {
  expect_all_inferred({
      {"Gemm transA=1 transB=1", {"f32[8,n]", "f32[5,8]", "f32[5]"}, "f32[n,5]"},
      {"Gemm",
       {"f32[1,2]", "f32[2,3]", "f32[2,3]"},
       "C [2,3] does not broadcast to the product [1,3]"},
      {"Gemm", {"f32[2]", "f32[2,3]"}, "float32[2] is not a matrix"},
  });
  expect_all_computed({
      {"Gemm alpha=2.0 beta=3.0",
       {"f32[2,1]{1,2}", "f32[1,2]{1,10}", "f32[2,1]{1,2}"},
       "f32[2,2]{5,23,10,46}"},
      {"Gemm", {"f32[2,1]{1,2}", "f32[1,2]{1,10}", "f32[2]{1,2}"}, "f32[2,2]{2,12,3,22}"},
      {"Gemm", {"f32[1,0]{}", "f32[0,2]{}", "f32[]{7}"}, "f32[1,2]{7,7}"},
      {"Gemm alpha=0.5 transA=1", {"f64[2,1]{1,2}", "f64[2,1]{3,4}", "f64[]{1}"}, "f64[1,1]{6.5}"},
      {"Gemm",
       {"i64[1,1]{9007199254740993}", "i64[1,1]{1}", "i64[]{2}"},
       "i64[1,1]{9007199254740995}"},
  });
}

TEST(Linear, ChecksItsPackedMatrix) {
  expect_all_inferred({
      {"troupe.PackMatrix columns=17", {"f32[8,20]"}, "f32[2,8,16]"},
      {"troupe.PackMatrix columns=17 first_column=4",
       {"f32[8,20]"},
       "float32[8,20] has no 17 columns from 4 on"},
      {"troupe.Linear columns=20",
       {"f32[b,8]", "f32[2,8,16]", "f32[20]", "f32[b,20]"},
       "f32[b,20]"},
      {"troupe.Linear columns=40",
       {"f32[b,8]", "f32[2,8,16]"},
       "float32[2,8,16] is not a packed matrix of 40 columns"},
      {"troupe.Linear columns=20", {"f32[b,9]", "f32[2,8,16]"}, "cannot multiply [b,9] by [8,20]"},
  });
  expect_all_computed({{"troupe.GatherColumns columns=2",
                        {"f32[1,1,16]{1,2,0,0,0,0,0,0,0,0,0,0,0,0,0,0}", "i64[1]{2}"},
                        "index 2 is out of range for an axis of size 2"}});
}

TEST(Softmax, FlattensFromItsAxisBeforeOpset13) {
  expect_all_computed({
      {"Softmax-11", {"f32[1,2,2]{0,0,0,0}"}, "f32[1,2,2]{0.25,0.25,0.25,0.25}"},
      {"Softmax axis=1", {"f32[1,2,2]{0,5,0,-inf}"}, "f32[1,2,2]{0.5,1,0.5,0}"},
      {"Softmax", {"f64[2]{1000,1000}"}, "f64[2]{0.5,0.5}"},
      {"LogSoftmax", {"f32[2]{10000,9800}"}, "f32[2]{0,-200}"},
      {"Softmax", {"f32[2,0]{}"}, "f32[2,0]{}"},
      {"Softmax", {"i32[1]{1}"}, "element type int32 is not allowed here"},
  });
}

TEST(Normalizations, ScaleEachRowGroupOrLane) {
  expect_all_inferred({
      {"LayerNormalization:3 axis=1", {"f16[n,4,5]", "f16[5]"}, "f16[n,4,5] f32[n,1,1] f32[n,1,1]"},
      {"LayerNormalization", {"f32[n,4]", "f32[5]"}, "scale [5] does not broadcast to X [n,4]"},
      {"RMSNormalization", {"f16[n,4]", "f32[4]"}, "f32[n,4]"},
      {"GroupNormalization num_groups=3",
       {"f32[n,4,2]", "f32[4]", "f32[4]"},
       "4 channels do not make 3 equal groups"},
      {"InstanceNormalization",
       {"f32[n,4,2]", "f32[3]", "f32[4]"},
       "scale [3] does not have 4 elements"},
  });
  expect_all_computed({
      {"LayerNormalization:3 epsilon=0.0",
       {"f32[1,2]{10001,10005}", "f32[2]{1,3}", "f32[]{1}"},
       "f32[1,2]{0,4} f32[1,1]{10003} f32[1,1]{0.5}"},
      {"LayerNormalization epsilon=0.0",
       {"f64[2,2]{1,3,1,3}", "f64[2,1]{1,5}"},
       "f64[2,2]{-1,1,-5,5}"},
      {"RMSNormalization epsilon=0.0", {"f32[2]{1,7}", "f32[2]{5,10}"}, "f32[2]{1,14}"},
      {"GroupNormalization-18 num_groups=1 epsilon=0.0",
       {"f32[1,2]{1,3}", "f32[1]{2}", "f32[1]{1}"},
       "f32[1,2]{-1,3}"},
      {"GroupNormalization num_groups=1 epsilon=0.0",
       {"f32[1,2]{1,3}", "f32[2]{2,3}", "f32[2]{1,0}"},
       "f32[1,2]{-1,3}"},
      {"InstanceNormalization epsilon=0.0",
       {"f32[1,2,2]{1,3,8,4}", "f32[2]{1,2}", "f32[2]{0,1}"},
       "f32[1,2,2]{-1,1,3,-1}"},
      {"MeanVarianceNormalization axes=[0]", {"f32[2,2]{1,5,3,5}"}, "f32[2,2]{-1,0,1,0}"},
      {"LpNormalization axis=0 p=1", {"f32[2,2]{-1,0,3,0}"}, "f32[2,2]{-0.25,0,0.75,0}"},
      {"LpNormalization", {"f32[2]{3,4}"}, "f32[2]{0.6,0.8}"},
  });
}

TEST(RotaryEmbedding, TurnsHalvesOrNeighbours) {
  const std::string_view x = "f32[1,1,1,4]{1,2,3,4}";
  expect_all_computed({
      {"RotaryEmbedding", {x, "f32[1,1,2]{0,1}", "f32[1,1,2]{1,0}"}, "f32[1,1,1,4]{-3,2,1,4}"},
      {"RotaryEmbedding interleaved=1",
       {x, "f32[1,1,2]{0,1}", "f32[1,1,2]{1,0}"},
       "f32[1,1,1,4]{-2,1,3,4}"},
      {"RotaryEmbedding rotary_embedding_dim=2",
       {x, "f32[2,1]{1,0}", "f32[2,1]{0,1}", "i64[1,1]{1}"},
       "f32[1,1,1,4]{-2,1,3,4}"},
      {"RotaryEmbedding rotary_embedding_dim=2",
       {x, "f32[2,1]{1,0}", "f32[2,1]{0,1}", "i64[1,1]{2}"},
       "position 2 is out of range for a cache of 2"},
      {"RotaryEmbedding rotary_embedding_dim=6",
       {x, "f32[1,1,3]{1,1,1}", "f32[1,1,3]{0,0,0}"},
       "cannot rotate 6 elements of a head of size 4"},
  });
}

TEST(Attention, HidesKeysAndKeepsThePast) {
  expect_all_inferred({
      {"Attention:4 q_num_heads=4 kv_num_heads=2",
       {"f32[b,s,32]", "f32[b,s,16]", "f32[b,s,10]", "none", "f32[b,2,p,8]", "f32[b,2,p,5]"},
       "f32[b,s,20] f32[b,2,p + s,8] f32[b,2,p + s,5] f32[b,4,s,p + s]"},
      {"Attention",
       {"f32[1,3,s,8]", "f32[1,2,t,8]", "f32[1,2,t,8]"},
       "3 heads of queries cannot share 2 heads of keys"},
      {"Attention",
       {"f32[1,s,8]", "f32[1,t,8]", "f32[1,t,8]"},
       "Q [1,s,8] has 3 axes, so it needs a number of heads"},
      {"Attention",
       {"f32[1,1,2,8]", "f32[1,1,3,8]", "f32[1,1,3,8]", "bool[2,4]"},
       "attn_mask [2,4] does not broadcast to the scores [1,1,2,3]"},
  });
  const std::string_view zeros = "f32[1,1,2,1]{0,0}";
  const std::string_view values = "f32[1,1,2,1]{2,4}";
  expect_all_computed({
      {"Attention is_causal=1", {zeros, zeros, values}, "f32[1,1,2,1]{2,3}"},
      {"Attention", {zeros, zeros, values, "bool[2,2]{0,0,0,1}"}, "f32[1,1,2,1]{0,4}"},
      {"Attention-23", {zeros, zeros, values, "f32[1]{0}"}, "f32[1,1,2,1]{3,3}"},
      {"Attention-24", {zeros, zeros, values, "f32[1]{0}"}, "f32[1,1,2,1]{2,2}"},
      {"Attention",
       {zeros, zeros, values, "none", "none", "none", "i64[1]{1}"},
       "f32[1,1,2,1]{2,2}"},
      {"Attention", {zeros, "f32[1,1,0,1]{}", "f32[1,1,0,1]{}"}, "f32[1,1,2,1]{0,0}"},
      {"Attention is_causal=1",
       {zeros, zeros, values, "none", "f32[1,1,1,1]{0}", "f32[1,1,1,1]{6}"},
       "f32[1,1,2,1]{4,4}"},
      {"Attention", {"f64[1,1,1,1]{0}", "f64[1,1,2,1]{0,0}", values}, "f64[1,1,1,1]{3}"},
  });
}

}  // namespace
}  // namespace troupe::core
