#pragma once

#include <cstdint>

#include "base/tensor.hpp"

// Winograd's method mixes all inputs of a tile, so each output gets rounding noise in proportion to
// the largest of them, inside its window or not. That is only a change of the last bits if every
// output is an inexact sum of terms of about that size. So a tile qualifies if each of its pixels
// has a *witness*: a value that uses all of its precision, that is not far below the whole tile,
// and whose channel every filter reads. NaN, infinities, no-data values, blank regions, masks,
// whole numbers and sparse filters all leave some pixel without one.
namespace troupe::core {

// What the guard needs to know of the filters: a row of each, with an element for each channel.
struct ChannelWeights {
  static constexpr int64_t kRows = 2;

  const float* gains;  // how strongly the filters read it; never zero
  // As bits: a witness has one of them set. None for a channel that some filter all but ignores.
  const float* last_bits;

  static ChannelWeights at(const float* rows, int64_t channels) { return {rows, rows + channels}; }
};

// Writes the rows of ChannelWeights for filters [M,C,3,3].
void weigh_channels(const Tensor& filters, float* rows);

}  // namespace troupe::core
