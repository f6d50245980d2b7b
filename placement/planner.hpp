#pragma once

#include <optional>
#include <vector>

#include "placement/cuts.hpp"

namespace troupe::core {

// One way to run a whole copy of the program.
struct Arrangement {
  Team team;
  std::vector<FunctionPlan> functions;
  WorkerId closure_worker = 0;
  Forecast forecast;

  bool fits() const { return forecast.missing_bytes == 0; }
};

// The best for the goal of those that fit. Among nearly equal ones, the other goal decides, and
// after that their order.
std::optional<Arrangement> best_of(std::vector<Arrangement> candidates, Placement::Goal goal);

// Makes arrangements of one program on one cluster, in which its pins hold.
class Planner {
 public:
  // It tries things out on `plan`. Throws an InputError if the pins part a function value's users.
  Planner(Plan& plan, const CallGraph& call_graph, const Workload& workload,
          const Assignment& pinned, const ClusterProfile& cluster);

  const ClusterProfile& cluster() const { return cluster_; }
  const Cutter& cutter() const { return cutter_; }
  Team everyone() const { return cluster_.everyone(); }

  // These may not fit.
  Arrangement alone(int32_t worker);
  Arrangement scattered(uint64_t seed);
  // Each task goes where the last pinned task before it is.
  Arrangement following_pins();
  Arrangement as_assigned(Assignment assignment) {
    return arrange(std::move(assignment), {}, false);
  }

  // For each order of the team that is worth trying, and in which memory suffices.
  std::vector<Arrangement> pipelines(const Team& team, Cutter::Aim aim);

 private:
  // Pinned workers join the team. Unless it keeps the idle, those without a task leave it.
  Arrangement arrange(Assignment assignment, Team team, bool keeps_idle,
                      WorkerId closure_worker = 0);

  Plan& plan_;
  const CallGraph& call_graph_;
  const Workload& workload_;
  const Assignment& pinned_;
  const ClusterProfile& cluster_;
  Cutter cutter_;
  int32_t pinned_closure_worker_ = kUnassigned;
};

}  // namespace troupe::core
