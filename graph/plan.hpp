#pragma once

#include <cstdint>
#include <vector>

#include "graph/program.hpp"

namespace troupe::core {

using WorkerId = int32_t;
inline constexpr WorkerId kLauncher = -1;

// Where a function's nodes run, with the little of its facts that workers need.
struct FunctionPlan {
  std::vector<WorkerId> workers;  // one for each node
  // So many nodes at the start, a loop's counter and test, are a stage of their own.
  int32_t control_nodes = 0;
  std::vector<VariableId> sizes;     // sorted: the variables whose elements are sizes
  std::vector<VariableId> closures;  // sorted: those that may hold a function

  friend bool operator==(const FunctionPlan&, const FunctionPlan&) = default;
};

// What the partitioner decides. Each worker derives the same Wiring from it.
struct Plan {
  Program program;
  std::vector<FunctionPlan> functions;
  int32_t worker_count = 1;
  // Function values never cross the wire: every node that touches one runs here.
  WorkerId closure_worker = 0;
};

}  // namespace troupe::core
