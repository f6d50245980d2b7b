#pragma once

#include <variant>

#include "formats/checkpoint/checkpoint_weights.hpp"
#include "formats/checkpoint/encoders/description.hpp"
#include "formats/checkpoint/encoders/sentence_modules.hpp"

namespace troupe::core {

struct BareEncoder {};

struct SequenceClassifier {
  int64_t labels;
};

using EncoderHead = std::variant<BareEncoder, SentenceModules, SequenceClassifier>;

enum class Padding {
  kComputed,  // with the inputs and outputs of the usual ONNX exports
  kSkipped,   // with ragged_layout()'s `places` too, and only the head's output
};

Program encoder_program(const EncoderDescription& encoder, const EncoderHead& head, Padding padding,
                        CheckpointWeights& weights);

}  // namespace troupe::core
