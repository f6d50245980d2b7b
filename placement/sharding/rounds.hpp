#pragma once

#include <vector>

#include "graph/plan.hpp"

namespace troupe::core {

struct PlacedNode {
  Node node;
  WorkerId worker;
  bool joins_previous = false;  // both are pieces of one kernel, and are to run at the same time
};

// Drops the kernels on which nothing depends, and orders the rest in rounds. A round is what
// workers can do between two exchanges, and each worker's part of it comes to one stage.
std::vector<PlacedNode> in_rounds(std::vector<PlacedNode> nodes, const Function& function);

}  // namespace troupe::core
