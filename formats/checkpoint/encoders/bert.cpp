// The other families start from this one. MiniLM, E5, BGE and GTE are all BERT.

#include "formats/checkpoint/activation.hpp"
#include "formats/checkpoint/encoders/encoder_family.hpp"

namespace troupe::core {

EncoderDescription describe_bert(const Config& config) {
  config.expect("position_embedding_type", "absolute");
  config.expect("is_decoder", false);
  config.expect("is_causal", false);
  config.expect("add_cross_attention", false);
  config.expect("pruned_heads", Json::object());
  EncoderDescription encoder = {.vocabulary = config.size("vocab_size"),
                                .width = config.size("hidden_size"),
                                .layers = config.size("num_hidden_layers"),
                                .heads = config.size("num_attention_heads"),
                                .feed_forward_size = config.size("intermediate_size"),
                                .activation = activation_in(config, "hidden_act", "gelu"),
                                .epsilon = config.number("layer_norm_eps", 1e-12),
                                .token_types = config.size("type_vocab_size", 2),
                                .positions = config.size("max_position_embeddings", 512),
                                .prefix = "bert.",
                                .attention = {.query = "attention.self.query",
                                              .key = "attention.self.key",
                                              .value = "attention.self.value",
                                              .output = "attention.output.dense",
                                              .norm = "attention.output.LayerNorm"},
                                .classifier = {.hidden = "pooler.dense", .output = "classifier"}};
  if (encoder.width % encoder.heads != 0)
    throw ModelError("{} attention heads cannot share a hidden_size of {}", encoder.heads,
                     encoder.width);
  return encoder;
}

}  // namespace troupe::core
