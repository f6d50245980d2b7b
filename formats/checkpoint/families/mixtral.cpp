// Mistral with experts.

#include "formats/checkpoint/decoder/plain_decoder.hpp"
#include "formats/checkpoint/families/family.hpp"

namespace troupe::core {
namespace {

DecoderDescription describe_mixtral(Config config) {
  config.add_defaults({{"rope_theta", 1'000'000},
                       {"rms_norm_eps", 1e-5},
                       {"num_key_value_heads", 8},
                       {"num_experts_per_tok", 2}});
  default_to_sliding_layers(config);
  DecoderDescription decoder = plain_decoder(config);
  for (LayerDescription& layer : decoder.layers) replace_dense(layer, plain_experts(config));
  return decoder;
}

}  // namespace

Family mixtral_family() {
  return {"Mixtral", {"mixtral"}, {}, describe_mixtral};
}

}  // namespace troupe::core
