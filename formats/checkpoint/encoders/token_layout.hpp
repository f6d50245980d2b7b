#pragma once

#include <memory>

#include "formats/checkpoint/encoders/encoder_writer.hpp"

namespace troupe::core {

// Each is int64 [batch, length].
struct TokenInputs {
  Operand ids;
  Operand mask;
  Operand types;
};

// How a batch's tokens lie while they pass through the layers.
class TokenLayout {
 public:
  virtual ~TokenLayout() = default;

  // From a number for each token, as [length] or [batch, length].
  virtual Operand arranged(const Operand& numbers) const = 0;
  virtual Operand attended(const EncoderWriter& layer, const Operand& query, const Operand& key,
                           const Operand& value) const = 0;
  // As [batch, width].
  virtual Operand first_tokens(const Operand& x) const = 0;
  // As [batch, length, width].
  virtual Operand padded(const Operand& x) const = 0;
};

// As they are given, and padding is computed too. The writer must outlive the layout.
std::unique_ptr<TokenLayout> padded_layout(const EncoderWriter& writer, const TokenInputs& inputs);
// One after the other, for sequences that are padded at their ends. `places` has the flat index of
// each 1 in the mask.
std::unique_ptr<TokenLayout> ragged_layout(const EncoderWriter& writer, const TokenInputs& inputs,
                                           const Operand& places);

}  // namespace troupe::core
