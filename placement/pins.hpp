#pragma once

#include <vector>

#include "placement/partition.hpp"
#include "placement/workload.hpp"

namespace troupe::core {

// For each task of a workload, a worker of the cluster.
using Assignment = std::vector<int32_t>;
inline constexpr int32_t kUnassigned = -1;

// Assigns the tasks that pins name, and all that those call. Of two pins for one node the later
// holds. Throws an InputError for a pin without a node or a worker. `imported` may be null.
Assignment resolve_pins(const std::vector<Pin>& pins, const Workload& workload,
                        const Program& program, const Program* imported,
                        const ClusterProfile& cluster);

}  // namespace troupe::core
