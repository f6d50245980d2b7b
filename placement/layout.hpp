#pragma once

#include <memory>
#include <string>
#include <vector>

#include "graph/plan.hpp"
#include "placement/cluster_profile.hpp"

namespace troupe::core {

// What one request is predicted to ask of one worker.
struct WorkerLoad {
  double seconds = 0;
  double weight_bytes = 0;
  double value_bytes = 0;  // at their peak
  double reserved_bytes = 0;
  double received_bytes = 0;
  double sent_bytes = 0;

  double memory_bytes() const { return weight_bytes + value_bytes + reserved_bytes; }
};

struct ExpertPlacement;

// Whole copies of a program, each on workers of its own, with their predicted speed.
struct Layout {
  struct Replica {
    std::shared_ptr<const Plan> plan;
    Team members;                    // the plan's worker k is the cluster's members[k]
    double seconds_per_request = 0;  // of one request alone
    double requests_per_second = 0;  // with enough of them in flight
    std::vector<WorkerLoad> loads;   // for each member
    int32_t shards = 1;              // so many members share each product
    std::shared_ptr<const ExpertPlacement> experts;  // that the plan was made from, if any
  };

  std::vector<Replica> replicas;  // the quickest first
  double latency_seconds = 0;
  double requests_per_second = 0;
  std::vector<std::string> addresses;   // of the cluster that it is for
  std::shared_ptr<const Layout> first;  // if this one has replaced others
};

}  // namespace troupe::core
