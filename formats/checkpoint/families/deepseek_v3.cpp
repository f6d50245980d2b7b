// Latent attention, and after the first layers, experts that are chosen by groups. R1 is the same.

#include <cmath>

#include "formats/checkpoint/decoder/plain_decoder.hpp"
#include "formats/checkpoint/decoder/rotary_settings.hpp"
#include "formats/checkpoint/families/family.hpp"

namespace troupe::core {
namespace {

// Newer files give the sizes of the cache as those of a head, and a head's under further names.
void add_gguf_settings(Config& config) {
  const int64_t rotated = config.size("rope.dimension_count");
  const int64_t key_size = config.size("attention.key_length_mla", config.size("head_dim"));
  config.set("qk_rope_head_dim", rotated);
  config.set("qk_nope_head_dim", key_size - rotated);
  config.set("v_head_dim",
             config.size("attention.value_length_mla", config.size("attention.value_length")));
  // The first files of the published model leave its groups out.
  if (config["num_experts"] == 256) config.add_defaults({{"n_group", 8}, {"topk_group", 4}});
  constexpr int kSigmoidScores = 2;
  config.expect("expert_gating_func", kSigmoidScores);
  config.expect("attention.temperature_scale", 0);
}

LatentAttentionDescription latent_attention_of(const Config& config,
                                               const AttentionDescription& plain) {
  LatentAttentionDescription latent = {.heads = plain.heads,
                                       .query_rank = config.count("q_lora_rank"),
                                       .latent_size = config.size("kv_lora_rank", 512),
                                       .unrotated_size = config.size("qk_nope_head_dim", 128),
                                       .rotated_size = plain.head_size,
                                       .value_size = config.size("v_head_dim", 128),
                                       .rotary = plain.rotary.value()};
  latent.rotary.pairs_neighbours = config.flag("rope_interleave", true);
  latent.scale = 1 / std::sqrt(latent.unrotated_size + latent.rotated_size);
  const Config rotary = rotary_settings(config, kFullLayer);
  const double strength = rotary.number_or_zero("mscale_all_dim");
  if (rotary.text("rope_type") != "default" && strength != 0)
    latent.scale *= std::pow(yarn_magnitude(rotary.number("factor"), strength), 2);
  return latent;
}

ExpertsDescription grouped_experts(const Config& config) {
  ExpertsDescription experts = plain_experts(config);
  experts.has_sigmoid_scores = true;
  experts.groups = config.size("n_group", 1);
  experts.kept_groups = config.size("topk_group", experts.groups);
  experts.normalizes = config.flag("norm_topk_prob");
  experts.scale = config.number("routed_scaling_factor", 1);
  experts.shared_size = experts.size * config.count("n_shared_experts", 1);
  return experts;
}

DecoderDescription describe_deepseek_v3(Config config) {
  if (is_from_gguf(config))
    add_gguf_settings(config);
  else
    config.add_defaults({{"q_lora_rank", 1536},
                         {"first_k_dense_replace", 3},
                         {"n_group", 8},
                         {"topk_group", 4},
                         {"routed_scaling_factor", 2.5},
                         {"norm_topk_prob", true}});
  config.set("head_dim", config.size("qk_rope_head_dim", 64));
  config.expect("scoring_func", "sigmoid");
  config.expect("topk_method", "noaux_tc");
  config.expect("moe_layer_freq", 1);

  DecoderDescription decoder = plain_decoder(config);
  for (int64_t index = 0; index < layer_count(config); ++index) {
    LayerDescription& layer = decoder.layers[index];
    layer.mixer = latent_attention_of(config, layer.attention());
    if (index >= config.count("first_k_dense_replace"))
      replace_dense(layer, grouped_experts(config));
  }
  return decoder;
}

}  // namespace

Family deepseek_v3_family() {
  return {"DeepSeek-V3", {"deepseek_v3"}, {"deepseek2"}, describe_deepseek_v3};
}

}  // namespace troupe::core
