#pragma once

#include <optional>
#include <vector>

#include "placement/forecast.hpp"
#include "placement/pins.hpp"

namespace troupe::core {

// Which runs of tasks fit which worker's memory, beside what is pinned to it.
class Packing {
 public:
  Packing(const Workload& workload, const Assignment& pinned, const ClusterProfile& cluster);

  // For each position, the end of the longest run from there that fits.
  std::vector<Workload::Position> reach(int32_t worker) const;

  // Fills each worker in turn, with `extra_bytes` added to its memory. Nothing if tasks are left.
  std::optional<Assignment> fill(const Team& order, double extra_bytes = 0) const;

  // The least that each worker would need more, for fill() to succeed.
  double extra_bytes_needed(const Team& order) const;

 private:
  class Run;

  const Workload& workload_;
  const Assignment& pinned_;
  const ClusterProfile& cluster_;
  std::vector<std::vector<Workload::Position>> pinned_tasks_;  // of each worker
};

}  // namespace troupe::core
