#pragma once

#include <vector>

#include "graph/call_graph.hpp"

namespace troupe::core {

// Of a loop or a recursion.
inline constexpr double kAssumedTrips = 32;

// How often each function is expected to run in one request. The arms of a branch are equally
// likely.
std::vector<double> expected_repeats(const Program& program, const CallGraph& call_graph);

}  // namespace troupe::core
