#pragma once

#include <optional>
#include <vector>

#include "placement/packing.hpp"

namespace troupe::core {

// Cuts a workload into one run of tasks for each worker of a given order, by dynamic programming.
class Cutter {
 public:
  enum class Aim {
    kEveryWorker,  // the most requests a second, with a fair share of work for each worker
    kThroughput,   // the most requests a second, leaving out workers that do not help
    kLatency,      // the least time for one request, likewise
  };

  Cutter(const Workload& workload, const Assignment& pinned, const ClusterProfile& cluster);

  const Packing& packing() const { return packing_; }
  bool has_pins() const { return has_pins_; }
  // What all tasks would take on this worker.
  double seconds_alone(int32_t worker) const { return workers_[worker].seconds_before.back(); }

  // Nothing if the workers' memory does not suffice in this order.
  std::optional<Assignment> cut(const Team& order, Aim aim) const;

 private:
  class Search;

  struct Tables {
    std::vector<double> seconds_before;  // each position, without pinned tasks
    double pinned_seconds = 0;
    std::vector<Workload::Position> reach;
  };

  bool lies_in_loops(const Team& order) const;
  std::vector<Workload::Position> places_to_cut(const Team& order, bool only_in_loops) const;
  std::optional<Assignment> cut_at(std::vector<Workload::Position> places, const Team& order,
                                   Aim aim) const;

  const Workload& workload_;
  const ClusterProfile& cluster_;
  Packing packing_;
  bool has_pins_ = false;
  std::vector<Tables> workers_;
  // Before each position.
  std::vector<double> inputs_before_ = {0};
  std::vector<double> outputs_before_ = {0};
  std::vector<double> weights_before_ = {0};
  std::vector<double> kernels_before_ = {0};
};

}  // namespace troupe::core
