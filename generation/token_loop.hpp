#pragma once

#include <cstdint>
#include <vector>

#include "analysis/estimate.hpp"
#include "generation/decoder.hpp"
#include "launcher/inputs.hpp"

namespace troupe::core {

struct Sampling {
  double temperature = 0;
  int64_t top_k = 0;
  double top_p = 1;
  uint64_t seed = 0;
};

// A program that prefills a decoder, a piece of the prompt a trip, and then decodes. Every trip
// emits a list of new tokens: one, or none while some of the prompt is left.
Program token_loop(Program model, const Decoder& decoder, bool heeds_first_piece = false);

// What one request of such a program is to do.
struct TokenRequest {
  std::vector<int64_t> tokens;  // so far
  int64_t most_tokens;          // with those
  Sampling sampling;
  std::vector<int64_t> stop_ids;
  int64_t first_trip = 0;   // the index of its first emit
  int64_t first_piece = 1;  // the fewest tokens that its first trip may feed

  NamedValues inputs() const;
};

// What to place it for: one token a trip, in a context of this length.
InputShapes token_loop_shapes(int64_t context);

}  // namespace troupe::core
