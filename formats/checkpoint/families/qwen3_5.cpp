// Most layers follow the gated delta rule, and the others gate their attention.

#include "formats/checkpoint/decoder/plain_decoder.hpp"
#include "formats/checkpoint/families/family.hpp"

namespace troupe::core {
namespace {

GatedDeltaDescription gated_delta_of(const Config& config) {
  GatedDeltaDescription delta = {.key_heads = config.size("linear_num_key_heads", 16),
                                 .value_heads = config.size("linear_num_value_heads", 32),
                                 .key_size = config.size("linear_key_head_dim", 128),
                                 .value_size = config.size("linear_value_head_dim", 128),
                                 .taps = config.size("linear_conv_kernel_dim", 4)};
  if (is_from_gguf(config)) delta.value_size = config.size("ssm.inner_size") / delta.value_heads;
  if (delta.value_heads % delta.key_heads != 0) config.refuse("linear_num_value_heads");
  return delta;
}

ExpertsDescription experts_with_shared(const Config& config) {
  ExpertsDescription experts = plain_experts(config);
  experts.shared_size = config.size("shared_expert_intermediate_size", 512);
  experts.gates_shared = true;
  return experts;
}

DecoderDescription describe_qwen3_5(Config config) {
  config.add_defaults({{"head_dim", 256}, {"partial_rotary_factor", 0.25}});
  config.expect("hidden_act", "silu");
  config.expect("attn_output_gate", true);
  default_layer_types(config, kLinearLayer, [&](int64_t layer) {
    if (config.has("attention.recurrent_layers"))
      return config.list("attention.recurrent_layers", config.size("block_count"))[layer] == true;
    return (layer + 1) % config.size("full_attention_interval", 4) != 0;
  });

  DecoderDescription decoder = plain_decoder(config, kLinearLayer);
  decoder.norm_offset = is_from_gguf(config) ? 0 : 1;
  for (int64_t index = 0; index < layer_count(config); ++index) {
    LayerDescription& layer = decoder.layers[index];
    layer.attention().normalizes_heads = true;
    layer.attention().is_gated = true;
    if (config["layer_types"][index] == kLinearLayer) layer.mixer = gated_delta_of(config);
    if (config.has("num_experts")) replace_dense(layer, experts_with_shared(config));
  }
  return decoder;
}

}  // namespace

Family qwen3_5_family() {
  return {"Qwen3.5",
          {"qwen3_5", "qwen3_5_text", "qwen3_5_moe", "qwen3_5_moe_text"},
          {"qwen35", "qwen35moe"},
          describe_qwen3_5};
}

}  // namespace troupe::core
