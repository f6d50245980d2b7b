#include <fmt/core.h>
#include <gtest/gtest.h>

#include "tests/analysis/rewriting.hpp"

namespace troupe::core {
namespace {

TEST(ExtraOperators, JoinTheFusedProducts) {
  const struct {
    std::string_view nodes;
    std::string_view want;
  } cases[] = {
      {"p = MatMul(x, w) y = com.microsoft.BiasGelu(p, wb)", "Linear"},
      {"p = MatMul(x, w) y, , , t = com.microsoft.SkipSimplifiedLayerNormalization(p, x, wb)",
       "Linear RMSNormalization"},
      {"p = com.microsoft.MatMulNBits<K=16, N=16, block_size=16>(x, wcodes, wb) y = "
       "com.microsoft.FastGelu(p)",
       "Linear"},
      {"flat = Constant<value_ints=[-1,16]>() f = Reshape(x, flat) n = Shape(x) "
       "p = com.microsoft.MatMulNBits<K=16, N=16, block_size=16>(f, wcodes, wb) "
       "u = Reshape(p, n) y = Add(u, x)",
       "Linear"},
      {"t = Cast<to=1>(whalf) y = Gather(t, ids)", "Gather Cast"},
  };
  for (const auto& c : cases)
    EXPECT_EQ(operators_after_rewrites(
                  fmt::format("(float[b,s,16] x, int64[b] ids, float[16,16] w, float[16] wb, "
                              "uint8[16,1,8] wcodes, float16[999,99] whalf) => (y) {{ {} }}",
                              c.nodes)),
              c.want)
        << c.nodes;
}

TEST(RotaryEmbedding, LooksItsAnglesUpOnceWhereEachTokenHasAPosition) {
  const struct {
    std::string_view x;
    std::string_view positions;
    std::string_view attributes;
    std::string_view want;
  } cases[] = {
      {"b,s,8", "b,s", "interleaved=0", "Less Where Gather Gather RotaryEmbedding RotaryEmbedding"},
      {"b,3,s,6", "b,s", "interleaved=1, num_heads=3, rotary_embedding_dim=4",
       "Less Where Gather Gather RotaryEmbedding RotaryEmbedding"},
      {"1,s,8", "1,1", "interleaved=0", "RotaryEmbedding RotaryEmbedding"},
  };
  for (const auto& c : cases)
    EXPECT_EQ(operators_after_rewrites(fmt::format(
                  R"((float[{0}] x, int64[{1}] at, float[9,2] wcos, float[9,2] wsin) => (y) {{
                       once = com.microsoft.RotaryEmbedding<{2}>(x, at, wcos, wsin)
                       y = com.microsoft.RotaryEmbedding<{2}>(once, at, wcos, wsin) }})",
                  c.x, c.positions, c.attributes)),
              c.want)
        << c.x;
}

TEST(MultiHeadAttention, ReadsSharedKeysAndValuesWithoutRepeatingThem) {
  EXPECT_EQ(operators_after_rewrites(
                R"((float[1,s,24] x, float[1,2,t,4] cache) => (y)
                   <int64[1] third = {2}, int64[5] times = {1,1,3,1,1}, int64[4] heads = {1,6,-1,4}, int64[3] rows = {0,0,24}> {
                     open = Unsqueeze(cache, third) repeated = Expand(open, times) all = Reshape(repeated, heads)
                     by_token = Transpose<perm=[0,2,1,3]>(all) joined = Reshape(by_token, rows)
                     y = com.microsoft.MultiHeadAttention<num_heads=6>(x, joined, joined) })"),
            "Reshape FusedAttention Reshape");
}

// A mask of ones has no padding, but one from outside may have.
TEST(GroupQueryAttention, BecomesFusedAttentionOnlyWithoutPadding) {
  const auto operators_with = [](std::string_view mask, std::string_view attributes) {
    return operators_after_rewrites(fmt::format(
        R"((float[1,s,32] x, float[1,2,p,4] keys, float[1,2,p,4] values, float[9,2] wcos, float[9,2] wsin) => (y, k, v)
           <int64[1] one = {{1}}> {{
             new = Shape<start=1, end=2>(x) old = Shape<start=2, end=3>(keys) all = Add(old, new)
             shape = Concat<axis=0>(one, all) ones = ConstantOfShape<value=int64[1]{{1}}>(shape)
             mask = {} sum = ReduceSum(mask, one) less = Sub(sum, one) last = Cast<to=6>(less)
             total = Cast<to=6>(all)
             y, k, v = com.microsoft.GroupQueryAttention<num_heads=4, kv_num_heads=2 {}>(x, , , keys, values, last, total, wcos, wsin) }})",
        mask, attributes));
  };
  for (const std::string_view attributes :
       {"", ", do_rotary=1, local_window_size=2, softcap=0.5"}) {
    const std::string plain =
        operators_with("ConstantOfShape<value=int64[1]{1}>(shape)", attributes);
    EXPECT_NE(plain.find("FusedAttention"), std::string::npos) << plain;
    const std::string padded = operators_with("Sign(ones)", attributes);
    EXPECT_TRUE(padded.ends_with("GroupQueryAttention")) << padded;
  }
}

}  // namespace
}  // namespace troupe::core
