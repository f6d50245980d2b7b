#pragma once

#include <span>

namespace troupe::core {

// Fills whole, aligned cache lines and leaves them out of the caches, where the CPU can.
void fill_uncached(std::span<float> lines, float value);

}  // namespace troupe::core
