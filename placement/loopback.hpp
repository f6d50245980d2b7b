#pragma once

#include "placement/cluster_profile.hpp"

namespace troupe::core {

// Between processes on one machine. It is assumed, never measured.
inline constexpr LinkProfile kLoopback = {2e9, 50e-6};
// Between workers that a cluster file puts on one host, which pass tensors through shared memory.
inline constexpr LinkProfile kInsideAMachine = {4e9, 30e-6};

// For workers that all share the launcher's machine.
inline void link_by_loopback(ClusterProfile& cluster) {
  const size_t count = cluster.addresses.size();
  cluster.launcher_links.assign(count, kLoopback);
  cluster.links.assign(count, cluster.launcher_links);
}

}  // namespace troupe::core
