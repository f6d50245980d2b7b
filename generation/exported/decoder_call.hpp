#pragma once

#include "generation/exported/decoder.hpp"
#include "graph/function_builder.hpp"

namespace troupe::core {

// The symbols for the tokens that a decoder is fed, and for those before them.
inline constexpr const char* kStepSize = "step";
inline constexpr const char* kPastSize = "past";

// A decoder as a function, which a new entry calls with all that one sequence needs.
class DecoderCall {
 public:
  // What a decoder that has the input logits_to_keep is asked for.
  enum class Logits { kOfLastToken, kOfAllTokens };

  // Takes the model's functions into `program`, and leaves the entry's place there free.
  DecoderCall(Program model, const Decoder& decoder, Logits logits, Program& program);

  // Gives the decoder's outputs. `tokens` are int64[1, step].
  Operands add_to(FunctionBuilder& function, const Operand& tokens, const Operands& caches,
                  bool uses_cache) const;

 private:
  const Decoder& decoder_;
  Logits logits_;
  std::vector<Port> inputs_;
  size_t output_count_;
  FunctionId callee_;
};

// The size of an axis, as int64[1].
Operand size_of_axis(FunctionBuilder& function, const Operand& tensor, int64_t axis);
Operand tensor_operand(const Tensor& tensor);

}  // namespace troupe::core
