// Llama with a window. The queries of Ministral 3 grow with their position.

#include "formats/checkpoint/decoder/plain_decoder.hpp"
#include "formats/checkpoint/decoder/rotary_settings.hpp"
#include "formats/checkpoint/families/family.hpp"

namespace troupe::core {
namespace {

DecoderDescription describe_mistral(Config config) {
  if (config["model_type"] == "mistral") config.add_defaults({{"sliding_window", 4096}});
  config.add_defaults({{"num_key_value_heads", 8}});
  default_to_sliding_layers(config);

  DecoderDescription decoder = plain_decoder(config);
  const Config rotary = rotary_settings(config, kFullLayer);
  if (const double growth = rotary.number_or_zero("llama_4_scaling_beta"); growth != 0) {
    for (LayerDescription& layer : decoder.layers) {
      layer.attention().query_growth = growth;
      layer.attention().query_growth_period = rotary.size("original_max_position_embeddings");
    }
  }
  if (is_from_gguf(config)) pair_neighbours(decoder);
  return decoder;
}

}  // namespace

Family mistral_family() {
  return {"Mistral", {"mistral", "ministral", "ministral3"}, {"mistral3"}, describe_mistral};
}

}  // namespace troupe::core
