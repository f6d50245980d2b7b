// Llama with fused matrices, and often with LongRoPE. Phi-4 is the same.

#include "formats/checkpoint/decoder/plain_decoder.hpp"
#include "formats/checkpoint/decoder/rotary_settings.hpp"
#include "formats/checkpoint/families/family.hpp"

namespace troupe::core {
namespace {

DecoderDescription describe_phi3(Config config) {
  config.add_defaults({{"rms_norm_eps", 1e-5}});
  if (!is_from_gguf(config)) config.add_defaults({{"original_max_position_embeddings", 4096}});
  default_to_sliding_layers(config);
  // The first models had other names for LongRoPE.
  Config rotary = rotary_settings(config, kFullLayer);
  if (rotary.has("long_factor")) rotary.set("rope_type", "longrope");
  config.set("rope_scaling", rotary.json());
  return plain_decoder(config);
}

}  // namespace

Family phi3_family() {
  return {"Phi-3", {"phi3"}, {"phi3"}, describe_phi3};
}

}  // namespace troupe::core
