#include "formats/checkpoint/encoders/encoder_family.hpp"

namespace troupe::core {

std::span<const EncoderFamily> encoder_families() {
  static constexpr EncoderFamily kFamilies[] = {{"BERT", "bert", describe_bert},
                                                {"RoBERTa", "roberta", describe_roberta},
                                                {"XLM-RoBERTa", "xlm-roberta", describe_roberta},
                                                {"MPNet", "mpnet", describe_mpnet}};
  return kFamilies;
}

const EncoderFamily* encoder_family_of(const Config& config) {
  const std::string type = config.text("model_type");
  for (const EncoderFamily& family : encoder_families())
    if (family.model_type == type) return &family;
  return nullptr;
}

}  // namespace troupe::core
