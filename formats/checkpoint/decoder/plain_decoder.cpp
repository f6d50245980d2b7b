#include "formats/checkpoint/decoder/plain_decoder.hpp"

#include <cmath>

#include "base/parse_number.hpp"
#include "formats/checkpoint/activation.hpp"
#include "formats/checkpoint/decoder/rotary_settings.hpp"

namespace troupe::core {
namespace {

Operation activation_of(const Config& config) {
  const std::string setting = config.has("hidden_activation") ? "hidden_activation" : "hidden_act";
  return activation_in(config, setting, "silu");
}

// The sizes that may differ from layer to layer.
Config sizes_of_layer(const Config& config, int64_t layer) {
  Config sizes({{"num_key_value_heads", config["num_key_value_heads"]},
                {"head_dim", config["head_dim"]},
                {"intermediate_size", config["intermediate_size"]}});
  const Config by_layer = config.section("per_layer_config");
  for (const auto& [number, unused] : by_layer.json().items()) {
    const int64_t named = parse_number<int64_t>(number).value_or(-1);
    if (named < 0) config.refuse("per_layer_config");
    if (named != layer) continue;
    const Config own = by_layer.section(number);
    for (const auto& [name, value] : own.json().items()) {
      if (!sizes.json().contains(name)) own.refuse(name);
      sizes.set(name, value);
    }
  }
  return sizes;
}

AttentionDescription plain_attention(const Config& config, const Config& sizes,
                                     const std::string& type) {
  const int64_t heads = config.size("num_attention_heads");
  const int64_t key_heads = sizes.size("num_key_value_heads", heads);
  if (heads % key_heads != 0)
    throw ModelError("{} attention heads cannot share {} key heads", heads, key_heads);
  const int64_t head_size = sizes.size("head_dim", config.size("hidden_size") / heads);
  return {.heads = heads,
          .key_heads = key_heads,
          .head_size = head_size,
          .window = type == kSlidingLayer ? config.length("sliding_window") : 0,
          .scale = 1 / std::sqrt(head_size),
          .rotary = describe_rotary(rotary_settings(config, type), head_size)};
}

}  // namespace

int64_t layer_count(const Config& config) {
  constexpr int64_t kMostLayers = 1024;
  const int64_t count = config.size("num_hidden_layers");
  if (count > kMostLayers) throw LimitError("a decoder may have at most {} layers", kMostLayers);
  return count;
}

void default_layer_types(Config& config, const std::string& type,
                         const std::function<bool(int64_t layer)>& is_chosen) {
  if (config.has("layer_types")) return;
  Json types = Json::array();
  for (int64_t layer = 0; layer < layer_count(config); ++layer)
    types.push_back(is_chosen(layer) ? type : kFullLayer);
  config.set("layer_types", std::move(types));
}

void default_to_sliding_layers(Config& config) {
  default_layer_types(config, kSlidingLayer, [](int64_t) { return true; });
}

DecoderDescription plain_decoder(const Config& config, const std::string& further_type) {
  config.expect("is_causal", true);
  DecoderDescription decoder = {.vocabulary = config.size("vocab_size"),
                                .width = config.size("hidden_size"),
                                .activation = activation_of(config),
                                .epsilon = config.number("rms_norm_eps", 1e-6)};
  if (config.has("tie_word_embeddings"))
    decoder.ties_embeddings = config.flag("tie_word_embeddings");
  const int64_t count = layer_count(config);
  for (int64_t layer = 0; layer < count; ++layer) {
    const Config kind("layer_types", config.has("layer_types")
                                         ? config.list("layer_types", count)[layer]
                                         : Json(kFullLayer));
    const std::string type = kind.text("layer_types");
    if (type.empty() || (type != kFullLayer && type != kSlidingLayer && type != further_type))
      kind.refuse("layer_types");
    const Config sizes = sizes_of_layer(config, layer);
    decoder.layers.push_back(
        {plain_attention(config, sizes, type), sizes.count("intermediate_size")});
  }
  return decoder;
}

ExpertsDescription plain_experts(const Config& config) {
  const auto first_of = [&](std::initializer_list<const char*> names) {
    for (const char* name : names)
      if (config.has(name)) return config.size(name);
    return config.size(*names.begin());
  };
  return {.count = first_of({"num_experts", "num_local_experts", "n_routed_experts"}),
          .chosen = first_of({"num_experts_per_tok", "top_k_experts"}),
          .size = first_of({"moe_intermediate_size", "intermediate_size"})};
}

void replace_dense(LayerDescription& layer, const ExpertsDescription& experts) {
  layer.dense_size = 0;
  layer.experts = experts;
}

void pair_neighbours(DecoderDescription& decoder) {
  for (LayerDescription& layer : decoder.layers)
    if (auto& rotary = layer.attention().rotary) rotary->pairs_neighbours = true;
}

}  // namespace troupe::core
