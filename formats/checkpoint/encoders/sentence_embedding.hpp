#pragma once

#include "formats/checkpoint/encoders/encoder_writer.hpp"
#include "formats/checkpoint/encoders/sentence_modules.hpp"

namespace troupe::core {

// From `x` as [batch, length, width] and its mask, one vector for each sequence.
Operand sentence_embedding(const EncoderWriter& writer, const SentenceModules& modules,
                           const Operand& x, const Operand& mask);

}  // namespace troupe::core
