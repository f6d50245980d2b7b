#pragma once

#include <cstdint>
#include <vector>

#include "analysis/estimate.hpp"
#include "generation/completion.hpp"
#include "generation/exported/decoder.hpp"
#include "launcher/inputs.hpp"

namespace troupe::core {

// A program that prefills a decoder, a piece of the prompt a trip, and then decodes. Every trip
// emits rows as troupe.SampleTokens gives them: one, or none while some of the prompt is left.
Program token_loop(Program model, const Decoder& decoder, bool heeds_first_piece = false);

// What one request of such a program is to do.
struct TokenRequest {
  const Completion& completion;
  std::vector<int64_t> tokens;  // so far
  int64_t most_tokens = 0;      // with those
  int64_t first_trip = 0;       // the index of its first emit
  int64_t first_piece = 1;      // the fewest tokens that its first trip may feed

  NamedValues inputs() const;
};

// What to place it for: one token a trip, in a context of this length.
InputShapes token_loop_shapes(int64_t context);

}  // namespace troupe::core
