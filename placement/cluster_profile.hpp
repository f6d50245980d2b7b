#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/profiles.hpp"

namespace troupe::core {

// Workers, by their index in the cluster.
using Team = std::vector<int32_t>;

// What is known of a cluster. A speed, bandwidth or latency that is 0 or missing is assumed to be
// typical, and memory of 0 has no limit.
struct ClusterProfile {
  std::vector<std::string> addresses;  // one for each worker
  std::vector<WorkerProfile> workers;
  std::vector<std::vector<LinkProfile>> links;  // [from][to]
  std::vector<LinkProfile> launcher_links;

  // A cluster that is described but not running: nothing is known, so every figure is 0.
  static ClusterProfile assumed(std::vector<std::string> addresses);
  Team everyone() const;
  // By their arithmetic. Equal ones keep their order.
  Team fastest_first(Team team) const;

  // The same cluster, with typical figures wherever none is known.
  ClusterProfile completed() const;
  // Of these workers alone, in their order.
  ClusterProfile only(const Team& team) const;
  // The same, with what each of these workers has left of its machine while all of them work.
  ClusterProfile while_busy(const Team& busy) const;
};

}  // namespace troupe::core
