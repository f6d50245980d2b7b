#pragma once

#include "generation/exported/decoder.hpp"
#include "graph/step_form.hpp"

namespace troupe::core {

// The decoder as a step, for sequences of up to `context` tokens. Throws an Error that says why
// not, unless every KV cache belongs to causal attention and all else works row by row.
StepDecoder lower_to_step(Program model, const Decoder& decoder, int64_t context);

}  // namespace troupe::core
