// Every other layer has a window, attention has sinks, and the experts clip their gates.

#include "formats/checkpoint/decoder/plain_decoder.hpp"
#include "formats/checkpoint/families/family.hpp"

namespace troupe::core {
namespace {

DecoderDescription describe_gpt_oss(Config config) {
  config.add_defaults({{"rope_theta", 150'000},
                       {"rms_norm_eps", 1e-5},
                       {"head_dim", 64},
                       {"num_key_value_heads", 8},
                       {"sliding_window", 128},
                       {"num_experts_per_tok", 4}});
  // A null in the old spelling turns the scaling off.
  if (!config.json().contains("rope_scaling"))
    config.add_defaults({{"rope_parameters",
                          {{"rope_type", "yarn"},
                           {"factor", 32},
                           {"truncate", false},
                           {"original_max_position_embeddings", 4096}}}});
  if (is_from_gguf(config)) {
    // The first files were converted without this setting.
    Config rotary = config.section("rope_parameters");
    rotary.add_defaults({{"truncate", false}});
    config.set("rope_parameters", rotary.json());
  }
  default_layer_types(config, kSlidingLayer, [](int64_t layer) { return layer % 2 == 0; });
  ExpertsDescription experts = plain_experts(config);
  experts.clipped_gate = {config.number("swiglu_alpha", 1.702), config.number("swiglu_limit", 7)};

  DecoderDescription decoder = plain_decoder(config);
  for (LayerDescription& layer : decoder.layers) {
    layer.attention().has_sinks = true;
    replace_dense(layer, experts);
  }
  return decoder;
}

}  // namespace

Family gpt_oss_family() {
  return {"gpt-oss", {"gpt_oss"}, {"gpt-oss"}, describe_gpt_oss};
}

}  // namespace troupe::core
