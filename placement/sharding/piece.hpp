#pragma once

#include <cstdint>
#include <vector>

#include "graph/plan.hpp"

namespace troupe::core {

// The part from first / units to end / units of something, and the worker that has it.
struct Piece {
  WorkerId worker = 0;
  int64_t first = 0;
  int64_t end = 1;
  int64_t units = 1;

  // For an extent that is a multiple of `units`.
  int64_t first_of(int64_t extent) const { return extent / units * first; }
  int64_t count_of(int64_t extent) const { return extent / units * (end - first); }
};

// In order, and together the whole.
using Pieces = std::vector<Piece>;

}  // namespace troupe::core
