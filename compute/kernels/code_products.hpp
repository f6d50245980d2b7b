#pragma once

#include <cstdint>

#include "compute/kernels/gemm.hpp"

namespace troupe::core {

// How many rows are summed together on this processor.
struct BandRows {
  int64_t usual;
  int64_t most;  // which beats two lower bands
};

BandRows code_band_rows();

// While a kernel reads a panel's byte i, it fetches byte `bytes + (i >> slowness)` from memory.
struct Lookahead {
  int64_t bytes;
  int slowness = 0;
};

// The sums of one band, as [rows, whole panels], on the calling thread. Its left operand is from
// round_rows(). A group's sum is an exact integer, and the groups are scaled and added in their
// order, so a row's sums do not depend on the other rows.
void sum_code_products(const Product& band, Lookahead lookahead, float* sums);

}  // namespace troupe::core
