#pragma once

#include "graph/plan.hpp"

namespace troupe::core {

// The layers of which a worker runs a part, in order, as the nodes' names number them.
std::vector<int64_t> layers_on(const Plan& plan, WorkerId worker);

}  // namespace troupe::core
