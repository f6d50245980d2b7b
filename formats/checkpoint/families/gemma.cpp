#include "formats/checkpoint/families/gemma.hpp"

#include <cmath>

#include "formats/checkpoint/decoder/plain_decoder.hpp"
#include "formats/checkpoint/decoder/rotary_settings.hpp"

namespace troupe::core {
namespace {

// Settings that name no type of layer are for those without a window.
void separate_rotary_settings(Config& config) {
  Config local = config.section("rope_parameters").section(kSlidingLayer);
  local.add_defaults({{"rope_theta", config.number("rope_local_base_freq", 10'000)},
                      {"rotary_dim", config["rope.dimension_count_swa"]}});
  config.set("rope_scaling", {{kFullLayer, rotary_settings(config, kFullLayer).json()},
                              {kSlidingLayer, local.json()}});
}

}  // namespace

void default_gemma_layer_types(Config& config) {
  default_layer_types(config, kSlidingLayer, [&](int64_t layer) {
    const std::string pattern = "sliding_window_pattern";
    if (config[pattern].is_array()) return config.list(pattern, layer_count(config))[layer] == true;
    return (layer + 1) % config.size(pattern, 6) != 0;
  });
}

DecoderDescription gemma_decoder(Config config) {
  // The settings of a multimodal checkpoint leave out whatever is as usual.
  config.add_defaults({{"hidden_size", 2304},
                       {"intermediate_size", 9216},
                       {"num_attention_heads", 8},
                       {"num_key_value_heads", 4},
                       {"head_dim", 256},
                       {"hidden_activation", "gelu_pytorch_tanh"},
                       {"rope_theta", 1'000'000}});
  default_gemma_layer_types(config);
  separate_rotary_settings(config);

  DecoderDescription decoder = plain_decoder(config);
  decoder.normalizes_results = true;
  decoder.embedding_scale = std::sqrt(decoder.width);
  decoder.logit_softcap = config.number_or_zero("final_logit_softcapping");
  for (LayerDescription& layer : decoder.layers) layer.attention().normalizes_heads = true;
  return decoder;
}

}  // namespace troupe::core
