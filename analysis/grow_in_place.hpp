#pragma once

#include <cstdint>

#include "graph/program.hpp"

namespace troupe::core {

// Finds the tensors that a loop carries only to concatenate to them and attend over them, such as
// a decoder's KV cache. Each becomes a buffer with spare room and a length, and attention
// gets a mask that hides the room. A trip then copies only what is new, and nearly every kernel
// sees the shapes that it saw in the trip before. Gives their number; leaves things to prune.
int64_t grow_in_place(Program& program);

}  // namespace troupe::core
