#pragma once

#include "formats/checkpoint/config.hpp"
#include "formats/checkpoint/decoder/description.hpp"

// What Gemma 3 and Gemma 4 have in common.
namespace troupe::core {

void default_gemma_layer_types(Config& config);
DecoderDescription gemma_decoder(Config config);

}  // namespace troupe::core
