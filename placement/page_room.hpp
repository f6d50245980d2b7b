#pragma once

#include "placement/partition.hpp"

namespace troupe::core {

// What one worker has for the pages of a decoder's step.
struct PageRoom {
  double bytes = 0;                // beside its weights
  std::vector<double> page_bytes;  // what it holds of one page, by pool; empty without any
};

// For each of the plan's workers, whose profiles these are. Their memory must be known.
std::vector<PageRoom> page_rooms(const Plan& plan, const Estimator& estimator,
                                 std::span<const WorkerProfile> workers);

}  // namespace troupe::core
