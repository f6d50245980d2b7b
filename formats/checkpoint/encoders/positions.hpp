#pragma once

#include "formats/checkpoint/encoders/encoder_writer.hpp"

// How an encoder knows where a token is. `ids` is [batch, length].
namespace troupe::core {

inline constexpr int64_t kDistanceBuckets = 32;

// Each token's row in the table of positions, as [length] or [batch, length].
Operand position_ids(const EncoderWriter& writer, const Operand& ids);

// What each head adds to the score of a query and a key, as [heads, length, length].
Operand distance_bias(const EncoderWriter& writer, const Operand& ids);

}  // namespace troupe::core
