#pragma once

#include "graph/symbolic_shape.hpp"

namespace troupe::core {

// The shape of two tensors, one after the other along an axis. Throws where they cannot fit.
SymbolicShape concatenated_shape(const SymbolicShape& a, const SymbolicShape& b, int64_t axis);

// Throws where the sizes of the parts of a split are certainly negative or miss the whole.
void require_partition(const Dims& parts, const Dim& whole);

}  // namespace troupe::core
