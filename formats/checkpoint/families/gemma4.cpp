// Gemma 3 with wider heads where there is no window. The last layers may read the keys and values
// of earlier ones, and each layer may have an embedding of its own, and experts.

#include "formats/checkpoint/decoder/plain_decoder.hpp"
#include "formats/checkpoint/families/family.hpp"
#include "formats/checkpoint/families/gemma.hpp"

namespace troupe::core {
namespace {

// The last layer never has a window. Older settings, and a GGUF's, give the sizes of all such
// layers at once.
void widen_full_layers(Config& config) {
  default_gemma_layer_types(config);
  Json types = config.list("layer_types", layer_count(config));
  types.back() = kFullLayer;
  config.set("layer_types", types);
  if (config.has("per_layer_config") && !is_from_gguf(config)) return;

  Json by_layer = config.section("per_layer_config").json();
  for (size_t layer = 0; layer < types.size(); ++layer) {
    if (types[layer] != kFullLayer) continue;
    Json& sizes = by_layer[std::to_string(layer)];
    sizes["head_dim"] = config.size("global_head_dim", 512);
    if (config.flag("attention_k_eq_v") && config.has("num_global_key_value_heads"))
      sizes["num_key_value_heads"] = config["num_global_key_value_heads"];
  }
  config.set("per_layer_config", std::move(by_layer));
}

// A layer that shares reads the last one of its type that does not.
std::optional<int64_t> source_of_keys(const Config& config, int64_t layer) {
  const int64_t first_sharing = layer_count(config) - config.count("num_kv_shared_layers");
  if (layer < first_sharing) return std::nullopt;
  for (int64_t source = first_sharing - 1; source >= 0; --source)
    if (config["layer_types"][source] == config["layer_types"][layer]) return source;
  config.refuse("num_kv_shared_layers");
}

DecoderDescription describe_gemma4(Config config) {
  if (is_from_gguf(config)) {
    config.set("global_head_dim", config["head_dim"]);
    config.set("head_dim", config.size("attention.key_length_swa"));
    config.set("enable_moe_block", config.count("num_experts") > 0);
  }
  config.add_defaults({{"vocab_size", 262'144}, {"sliding_window", 512}});
  if (!config.has("rope_parameters"))
    config.set("rope_parameters", {{"rope_type", "proportional"}, {"partial_rotary_factor", 0.25}});
  config.expect("use_bidirectional_attention", "vision");
  widen_full_layers(config);

  DecoderDescription decoder = gemma_decoder(config);
  decoder.scales_layers = true;
  decoder.layer_embedding_size = config.count("hidden_size_per_layer_input", 256);
  decoder.layer_embedding_vocabulary =
      config.size("vocab_size_per_layer_input", decoder.vocabulary);
  for (int64_t index = 0; index < layer_count(config); ++index) {
    LayerDescription& layer = decoder.layers[index];
    AttentionDescription& attention = layer.attention();
    attention.scale = 1;
    attention.normalizes_values = true;
    attention.values_are_keys = config.flag("attention_k_eq_v") && attention.window == 0;
    attention.source_layer = source_of_keys(config, index);
    if (attention.source_layer && config.flag("use_double_wide_mlp")) layer.dense_size *= 2;
    if (config.flag("enable_moe_block")) layer.experts = plain_experts(config);
  }
  return decoder;
}

}  // namespace

Family gemma4_family() {
  return {"Gemma 4", {"gemma4", "gemma4_text"}, {"gemma4"}, describe_gemma4};
}

}  // namespace troupe::core
