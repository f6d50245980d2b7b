// Five layers in six have a window, and each part of a layer lies between two norms.

#include <cmath>

#include "formats/checkpoint/decoder/plain_decoder.hpp"
#include "formats/checkpoint/families/family.hpp"
#include "formats/checkpoint/families/gemma.hpp"

namespace troupe::core {
namespace {

DecoderDescription describe_gemma3(Config config) {
  if (is_from_gguf(config)) {
    // The file does not say this. Only the largest model differs.
    constexpr int64_t kLayersOf27B = 62;
    config.set("query_pre_attn_scalar",
               layer_count(config) == kLayersOf27B
                   ? config.size("hidden_size") / config.size("num_attention_heads")
                   : config.size("head_dim"));
    if (!config.has("sliding_window")) config.set("sliding_window_pattern", 1);
  }
  config.add_defaults({{"vocab_size", 262'208}, {"sliding_window", 4096}});
  config.expect("use_bidirectional_attention", false);
  // Its attn_logit_softcapping is left over from Gemma 2, and changes nothing in transformers.

  DecoderDescription decoder = gemma_decoder(config);
  decoder.norm_offset = is_from_gguf(config) ? 0 : 1;
  for (LayerDescription& layer : decoder.layers)
    layer.attention().scale = 1 / std::sqrt(config.number("query_pre_attn_scalar", 256));
  return decoder;
}

}  // namespace

Family gemma3_family() {
  return {"Gemma 3", {"gemma3", "gemma3_text"}, {"gemma3"}, describe_gemma3};
}

}  // namespace troupe::core
