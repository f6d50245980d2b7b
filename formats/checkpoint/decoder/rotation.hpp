#pragma once

#include <utility>
#include <vector>

#include "formats/checkpoint/decoder/step_writer.hpp"

namespace troupe::core {

// Rotates queries and keys. The angles are computed from the rows' positions, once for all layers
// that rotate alike.
class Rotations {
 public:
  explicit Rotations(const DecoderDescription& decoder);

  // For StepDecoder.
  const std::vector<int64_t>& regime_starts() const { return regime_starts_; }

  // x is [rows, heads, size].
  Operand rotate(const StepWriter& writer, const Operand& x, const RotaryDescription& rotary,
                 int64_t heads, int64_t size);

 private:
  Operand frequencies_of(const StepWriter& writer, const RotaryDescription& rotary) const;
  const Operands& cosines_and_sines(const StepWriter& writer, const RotaryDescription& rotary);

  std::vector<int64_t> regime_starts_;
  std::vector<std::pair<RotaryDescription, Operands>> known_;
};

// As float32 [rows, 1, 1].
Operand float_positions(const StepWriter& writer);

}  // namespace troupe::core
