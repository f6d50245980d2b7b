#include "generation/exported/decoder.hpp"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include "analysis/analyse.hpp"
#include "formats/onnx/load.hpp"
#include "formats/onnx/lower.hpp"
#include "generation/exported/token_loop.hpp"

namespace troupe::core {
namespace {

// One layer, as ONNX Runtime's model builder writes it.
Program built_decoder(std::string_view cache_shape, std::string_view attributes) {
  return onnx::lower(onnx::parse_model_text(fmt::format(
      R"(<ir_version: 10, opset_import: ["": 21, "com.microsoft": 1]>
         layer (int64[b,s] input_ids, int64[b,t] attention_mask,
                float{0} "past_key_values.0.key", float{0} "past_key_values.0.value")
             => (logits, "present.0.key", "present.0.value")
             <int64[1] one = {{1}}, int64 second = {{1}}, int64[2] words = {{8,16}}, int64[2] places = {{9,2}}> {{
           table = ConstantOfShape(words) angles = ConstantOfShape(places) x = Gather(table, input_ids)
           sum = ReduceSum<keepdims=0>(attention_mask, one) less = Sub(sum, one) last = Cast<to=6>(less)
           sizes = Shape(attention_mask) all = Gather(sizes, second) total = Cast<to=6>(all)
           logits, "present.0.key", "present.0.value" =
               com.microsoft.GroupQueryAttention<num_heads=2, kv_num_heads=1 {1}>(
                   x, , , "past_key_values.0.key", "past_key_values.0.value", last, total, angles, angles)
         }})",
      cache_shape, attributes)));
}

TEST(Decoder, WithGroupQueryAttentionGrowsBothCachesInPlace) {
  const struct {
    std::string_view cache_shape;
    std::string_view attributes;
  } cases[] = {
      {"[b,1,past,4]", ""},
      {"[b,1,past,size]", ", do_rotary=1"},
      {"[b,heads,past,size]", ", do_rotary=1, local_window_size=3"},
  };
  for (const auto& c : cases) {
    SCOPED_TRACE(c.cache_shape);
    const Program model = built_decoder(c.cache_shape, c.attributes);
    const Decoder decoder = Decoder::of(model);
    for (const Decoder::Cache& cache : decoder.caches) {
      EXPECT_EQ(cache.empty.shape(), (Shape{1, 1, 0, 4}));
      EXPECT_EQ(cache.axis, 2);
    }
    EXPECT_EQ(analyse(token_loop(model, decoder)).rewrites["grow_in_place"], 2);
  }
}

}  // namespace
}  // namespace troupe::core
