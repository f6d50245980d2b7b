#pragma once

#include <cstddef>

namespace troupe::core::grouped_linear {

enum Input : size_t { kX, kChoices, kWeights, kFirstMatrix };

}  // namespace troupe::core::grouped_linear
