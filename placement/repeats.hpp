#pragma once

#include <vector>

#include "graph/call_graph.hpp"

namespace troupe::core {

// How often each function is expected to run in one request. A branch's arms are equally likely.
std::vector<double> expected_repeats(const Program& program, const CallGraph& call_graph);

}  // namespace troupe::core
