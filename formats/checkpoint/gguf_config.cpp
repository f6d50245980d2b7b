#include "formats/checkpoint/gguf_config.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "formats/checkpoint/decoder/plain_decoder.hpp"

namespace troupe::core {
namespace {

struct Spelling {
  const char* gguf;
  const char* transformers;
};

constexpr Spelling kGeneralSpellings[] = {
    {"general.architecture", "model_type"},
    {"context_length", "max_position_embeddings"},
    {"embedding_length", "hidden_size"},
    {"embedding_length_per_layer_input", "hidden_size_per_layer_input"},
    {"attention.causal", "is_causal"},
    {"attention.head_count", "num_attention_heads"},
    {"attention.key_length", "head_dim"},
    {"attention.kv_lora_rank", "kv_lora_rank"},
    {"attention.layer_norm_rms_epsilon", "rms_norm_eps"},
    {"attention.q_lora_rank", "q_lora_rank"},
    {"attention.rope_pattern", "no_rope_layers"},
    {"attention.shared_kv_layers", "num_kv_shared_layers"},
    {"attention.sliding_window", "sliding_window"},
    {"attention.sliding_window_pattern", "sliding_window_pattern"},
    {"expert_count", "num_experts"},
    {"expert_feed_forward_length", "moe_intermediate_size"},
    {"expert_group_count", "n_group"},
    {"expert_group_used_count", "topk_group"},
    {"expert_shared_count", "n_shared_experts"},
    {"expert_shared_feed_forward_length", "shared_expert_intermediate_size"},
    {"expert_used_count", "num_experts_per_tok"},
    {"expert_weights_norm", "norm_topk_prob"},
    {"expert_weights_scale", "routed_scaling_factor"},
    {"leading_dense_block_count", "first_k_dense_replace"},
    {"rope.freq_base", "rope_theta"},
    {"rope.freq_base_swa", "rope_local_base_freq"},
    {"ssm.conv_kernel", "linear_conv_kernel_dim"},
    {"ssm.group_count", "linear_num_key_heads"},
    {"ssm.state_size", "linear_key_head_dim"},
    {"ssm.time_step_rank", "linear_num_value_heads"}};

// These may be lists, with an item for each layer.
constexpr Spelling kLayerSpellings[] = {{"feed_forward_length", "intermediate_size"},
                                        {"attention.head_count_kv", "num_key_value_heads"}};

constexpr Spelling kRotarySpellings[] = {
    {"attention.temperature_scale", "llama_4_scaling_beta"},
    {"rope.dimension_count", "rotary_dim"},
    {"rope.scale_linear", "factor"},
    {"rope.scaling.attn_factor", "further_attention_factor"},
    {"rope.scaling.factor", "factor"},
    {"rope.scaling.original_context_length", "original_max_position_embeddings"},
    {"rope.scaling.yarn_attn_factor", "attention_factor"},
    {"rope.scaling.yarn_beta_fast", "beta_fast"},
    {"rope.scaling.yarn_beta_slow", "beta_slow"},
    {"rope.scaling.yarn_truncate", "truncate"}};

// Each is a list with a divisor for each pair's frequency.
constexpr Spelling kRotaryTensors[] = {{"rope_freqs.weight", "rope_freqs"},
                                       {"rope_factors_long.weight", "long_factor"},
                                       {"rope_factors_short.weight", "short_factor"}};

// They change the arithmetic unless they are 0.
constexpr const char* kUnimplementedSettings[] = {
    "attention.clamp_kqv", "attention.max_alibi_bias", "attention.scale",       "embedding_scale",
    "logit_scale",         "residual_scale",           "prism.hadamard.version"};

constexpr const char* kStopIdKeys[] = {"tokenizer.ggml.eos_token_id", "tokenizer.ggml.eot_token_id",
                                       "tokenizer.ggml.eom_token_id"};

// The converter keeps only one end id of generation_config.json, so these are found by their text.
constexpr std::string_view kStopTokens[] = {
    "<|eot_id|>", "<|eom_id|>", "<|end_of_text|>", "<|im_end|>", "<|endoftext|>",    "<|end|>",
    "<|return|>", "<|call|>",   "<end_of_turn>",   "<turn|>",    "<|tool_response>", "<eos>"};

Config own_settings(const Gguf& gguf) {
  const std::string name = "general.architecture";
  Config config(name, gguf.value(name));
  const std::string prefix = config.text(name) + ".";
  for (const std::string& key : gguf.keys())
    if (key.starts_with(prefix)) config.set(key.substr(prefix.size()), gguf.value(key));
  for (const char* setting : kUnimplementedSettings)
    config.add_defaults({{setting, gguf.value(setting)}});
  return config;
}

void add_layer_sizes(Config& config) {
  Json by_layer = Json::object();
  for (const auto& [own, usual] : kLayerSpellings) {
    if (!config[own].is_array()) {
      if (config.has(own)) config.set(usual, config[own]);
      continue;
    }
    const Json& sizes = config.list(own, config.size("block_count"));
    for (int64_t layer = 0; layer < layer_count(config); ++layer)
      by_layer[std::to_string(layer)][usual] = sizes[layer];
  }
  config.set("per_layer_config", std::move(by_layer));
}

Json rotary_parameters(const Config& config) {
  Json rotary = Json::object();
  for (const auto& [own, usual] : kRotarySpellings)
    if (config.has(own) && config[own] != 0) rotary[usual] = config[own];
  const std::string type =
      config.text("rope.scaling.type", rotary.contains("factor") ? "linear" : "none");
  rotary["rope_type"] = type == "none" ? "default" : type;
  // The converter keeps a tenth of one of the two. They are equal in the published models.
  constexpr double kTenths = 10;
  rotary["mscale_all_dim"] = kTenths * config.number_or_zero("rope.scaling.yarn_log_multiplier");
  rotary["mscale"] = rotary["mscale_all_dim"];
  return rotary;
}

const Shape& shape_of(const CheckpointWeights& weights, const std::string& name) {
  if (!weights.has(name)) throw ModelError("the checkpoint has no tensor \"{}\"", name);
  const Shape& shape = weights.list().tensors.at(name).shape;
  if (shape.rank() == 0) throw ModelError("tensor \"{}\" has no axis", name);
  return shape;
}

}  // namespace

Config gguf_config(const Gguf& gguf) {
  Config config = own_settings(gguf);
  for (const auto& [own, usual] : kGeneralSpellings)
    if (config.has(own)) config.set(usual, config[own]);
  // The layers after those only guess further tokens.
  config.set("num_hidden_layers",
             config.size("block_count") - config.count("nextn_predict_layers"));
  add_layer_sizes(config);
  config.set("rope_parameters", rotary_parameters(config));
  for (const char* setting : kUnimplementedSettings) config.expect(setting, 0);
  config.expect("rope.scaling.yarn_ext_factor", 1);
  return config;
}

void add_tensor_settings(Config& config, CheckpointWeights& weights) {
  config.set("vocab_size", shape_of(weights, "token_embd.weight")[0]);
  if (const std::string name = "per_layer_token_embd.weight"; weights.has(name))
    config.set("vocab_size_per_layer_input", shape_of(weights, name)[0]);
  for (int64_t layer = 0; layer < layer_count(config); ++layer)
    if (weights.has(fmt::format("blk.{}.attn_k.weight", layer)) &&
        !weights.has(fmt::format("blk.{}.attn_v.weight", layer)))
      config.set("attention_k_eq_v", true);

  constexpr int64_t kMostPairs = 1 << 16;
  Config rotary = config.section("rope_parameters");
  for (const auto& [name, usual] : kRotaryTensors) {
    if (!weights.has(name)) continue;
    const Tensor list =
        weights.read_floats(name, {std::min(shape_of(weights, name)[0], kMostPairs)});
    rotary.set(usual, std::vector(list.data<float>(), list.data<float>() + list.size()));
  }
  if (rotary.has("long_factor")) {
    rotary.set("rope_type", "longrope");
    // The converter has worked all of it out, as the further factor.
    rotary.set("attention_factor", 1);
  }
  config.set("rope_parameters", rotary.json());
}

std::vector<int64_t> gguf_stop_ids(const Gguf& gguf) {
  std::set<int64_t> ids;
  for (const char* key : kStopIdKeys)
    if (const Json id = gguf.value(key); id.is_number_integer()) ids.insert(id.get<int64_t>());

  const Json tokens = gguf.value("tokenizer.ggml.tokens");
  std::map<std::string, int64_t> found;
  for (size_t id = 0; tokens.is_array() && id < tokens.size(); ++id)
    if (const auto* text = tokens[id].get_ptr<const std::string*>())
      if (std::ranges::count(kStopTokens, *text) != 0) found.emplace(*text, id);
  // In gpt-oss, this one ends only a part of the answer.
  if (found.contains("<|return|>")) found.erase("<|end|>");
  for (const auto& [text, id] : found) ids.insert(id);
  return {ids.begin(), ids.end()};
}

}  // namespace troupe::core
