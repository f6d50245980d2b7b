#pragma once

#include "analysis/estimate.hpp"
#include "graph/call_graph.hpp"
#include "graph/plan.hpp"

namespace troupe::core {

// Lays all nodes in one line, each callee where it is first called, and cuts it into parts of about
// equal time where little data crosses. Unless `use_all`, it takes only as many workers as add
// little to one request's time.
void cut_pipeline(Plan& plan, const CallGraph& call_graph, const Estimator& estimator,
                  bool use_all);

}  // namespace troupe::core
