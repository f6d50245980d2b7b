#pragma once

#include <vector>

#include "generation/steps/token_sequence.hpp"

namespace troupe::core {

// One run of the decoder: a ragged batch.
struct Step {
  // The rows of one sequence.
  struct Part {
    SequenceId sequence;
    int64_t first_position;
    std::vector<int64_t> tokens;
    int64_t drafted;  // so many of the last tokens are guesses
    int64_t kept;     // so many of the last rows each decide the token that follows
    int64_t regime;
    std::vector<std::vector<int32_t>> pages;  // for each pool, as a PagedSequence has them

    int64_t rows() const { return std::ssize(tokens); }
    int64_t first_decided() const { return first_position + rows() - kept + 1; }
  };

  size_t replica;
  std::vector<Part> parts;

  int64_t rows() const {
    int64_t count = 0;
    for (const Part& part : parts) count += part.rows();
    return count;
  }
};

}  // namespace troupe::core
