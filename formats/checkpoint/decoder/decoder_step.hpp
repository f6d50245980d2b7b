#pragma once

#include "formats/checkpoint/decoder/decoder_tensors.hpp"
#include "formats/checkpoint/decoder/description.hpp"
#include "graph/step_form.hpp"

namespace troupe::core {

// Throws if a tensor is missing, has another shape than described, or is left over.
StepDecoder decoder_step(const DecoderDescription& decoder, const DecoderTensors& tensors);

}  // namespace troupe::core
