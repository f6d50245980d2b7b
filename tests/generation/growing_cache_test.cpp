#include <gtest/gtest.h>

#include "formats/onnx/load.hpp"
#include "formats/onnx/lower.hpp"
#include "generation/token_source.hpp"
#include "tests/launcher/test_cluster.hpp"

namespace troupe::core {
namespace {

// It prefers odd and early tokens. Its floor would give the cache's room a weight too.
constexpr std::string_view kDecoderWithThreeMasks = R"(<ir_version: 10, opset_import: ["": 21]>
    layer (int64[b,s] input_ids, float[b,1,past,4] "past_key_values.0.key",
           float[b,1,past,4] "past_key_values.0.value") => (logits, "present.0.key", "present.0.value")
    <float[4,4] table = {1,-2,0,3, 2,1,-1,0, -1,3,2,1, 0,1,3,-2}, int64[1] heads = {1}, int64 zero = {0},
     int64 one = {1}, int64 two = {2}, float never = {-inf}, float floor = {-1}> {
      x = Gather(table, input_ids) q = Unsqueeze(x, heads)
      "present.0.key" = Concat<axis=2>("past_key_values.0.key", q)
      flipped = Neg(q) "present.0.value" = Concat<axis=2>("past_key_values.0.value", flipped)
      sizes = Shape("present.0.key") count = Gather(sizes, two) places = Range(zero, count, one)
      parity = Mod(places, two) odd = Cast<to=9>(parity) bias = Cast<to=1>(places)
      k = Transpose<perm=[0,1,3,2]>("present.0.key") a = MatMul(q, k)
      shown = Where(odd, a, never) biased = Neg(bias) moved = Add(shown, biased)
      m = Max(moved, floor) p = Softmax(m) o = MatMul(p, "present.0.value") logits = Squeeze(o, heads)
    })";

TEST(GrowingCache, KeepsEveryMaskAndHidesItsRoom) {
  const Program model = onnx::lower(onnx::parse_model_text(kDecoderWithThreeMasks));
  EXPECT_EQ(analyse(token_loop(model, Decoder::of(model))).rewrites["grow_in_place"], 2);
  const ScratchFolder cache;
  const auto tokens = [&](bool rewrites) {
    TokenSource source(&model, {.threads = 1, .rewrites = rewrites, .cache = cache.path()},
                       {64, 1});
    return source.generate({{0, 1, 2}, 40, {.temperature = 1, .seed = 1}});
  };
  EXPECT_EQ(tokens(true), tokens(false));
}

}  // namespace
}  // namespace troupe::core
