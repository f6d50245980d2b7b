#pragma once

#include "graph/program.hpp"

namespace troupe::core {

// troupe.Emit(index, value) streams a value to the caller and has no outputs. It is the only
// effect, and no kernel: it is done once the reader has taken the value. A request's indices count
// up from zero.
inline bool is_emit(const Node& node) {
  return node.is_own_kernel("Emit");
}

}  // namespace troupe::core
