#pragma once

#include <span>
#include <string_view>

#include "formats/checkpoint/config.hpp"
#include "formats/checkpoint/encoders/description.hpp"

namespace troupe::core {

struct EncoderFamily {
  std::string_view name;
  std::string_view model_type;  // in config.json
  EncoderDescription (*describe)(const Config& config);
};

std::span<const EncoderFamily> encoder_families();
// Null if these are not the settings of one.
const EncoderFamily* encoder_family_of(const Config& config);

EncoderDescription describe_bert(const Config& config);
EncoderDescription describe_roberta(const Config& config);
EncoderDescription describe_mpnet(const Config& config);

}  // namespace troupe::core
