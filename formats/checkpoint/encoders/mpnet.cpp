// RoBERTa without token types, and with a bias by distance that all layers share.

#include "formats/checkpoint/encoders/encoder_family.hpp"
#include "formats/checkpoint/encoders/positions.hpp"

namespace troupe::core {

EncoderDescription describe_mpnet(const Config& config) {
  // transformers computes with these, whatever the settings say.
  config.expect("pad_token_id", 1);
  config.expect("relative_attention_num_buckets", kDistanceBuckets);
  EncoderDescription encoder = describe_roberta(config);
  encoder.token_types = 0;
  encoder.has_distance_bias = true;
  encoder.prefix = "mpnet.";
  encoder.attention = {.query = "attention.attn.q",
                       .key = "attention.attn.k",
                       .value = "attention.attn.v",
                       .output = "attention.attn.o",
                       .norm = "attention.LayerNorm"};
  return encoder;
}

}  // namespace troupe::core
