#pragma once

#include "graph/fact.hpp"

// The shapes of what indices pick out of data. Gathers give these, and scatters take them.
namespace troupe::core {

// For indices that each stand for one element.
SymbolicShape picked_elements_shape(const Fact& data, const Fact& indices, int64_t axis);

// For indices whose last axis holds coordinates.
SymbolicShape picked_blocks_shape(const Fact& data, const Fact& indices, int64_t batch_axes);

}  // namespace troupe::core
