// BERT with positions that skip padding. XLM-RoBERTa is the same.

#include "formats/checkpoint/encoders/encoder_family.hpp"

namespace troupe::core {

EncoderDescription describe_roberta(const Config& config) {
  EncoderDescription encoder = describe_bert(config);
  encoder.padding_id = config.count("pad_token_id", 1);
  if (encoder.longest_sequence() < 1) config.refuse("pad_token_id");
  encoder.prefix = "roberta.";
  encoder.classifier = {.hidden = "classifier.dense", .output = "classifier.out_proj"};
  return encoder;
}

}  // namespace troupe::core
