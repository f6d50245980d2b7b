// Qwen3 with experts in some or all of its layers.

#include <algorithm>

#include "formats/checkpoint/decoder/plain_decoder.hpp"
#include "formats/checkpoint/families/family.hpp"

namespace troupe::core {
namespace {

DecoderDescription describe_qwen3_moe(Config config) {
  config.add_defaults({{"num_key_value_heads", 4}, {"sliding_window", 4096}});
  if (config.flag("use_sliding_window")) default_to_sliding_layers(config);
  ExpertsDescription experts = plain_experts(config);
  experts.normalizes = config.flag("norm_topk_prob", is_from_gguf(config));

  DecoderDescription decoder = plain_decoder(config);
  const Json& dense_layers = config["mlp_only_layers"];
  for (int64_t layer = 0; layer < layer_count(config); ++layer) {
    decoder.layers[layer].attention().normalizes_heads = true;
    const bool is_dense = std::count(dense_layers.begin(), dense_layers.end(), layer) != 0 ||
                          (layer + 1) % config.size("decoder_sparse_step", 1) != 0;
    if (!is_dense) replace_dense(decoder.layers[layer], experts);
  }
  return decoder;
}

}  // namespace

Family qwen3_moe_family() {
  return {"Qwen3-MoE", {"qwen3_moe"}, {"qwen3moe"}, describe_qwen3_moe};
}

}  // namespace troupe::core
