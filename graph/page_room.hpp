#pragma once

#include <vector>

namespace troupe::core {

// What one worker has for the pages of a decoder's step.
struct PageRoom {
  double bytes = 0;                // beside its weights
  std::vector<double> page_bytes;  // what it holds of one page, by pool; empty without any
};

}  // namespace troupe::core
