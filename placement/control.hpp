#pragma once

#include "graph/call_graph.hpp"
#include "graph/plan.hpp"

// What every placement does for calls, closures and loops.
namespace troupe::core {

Plan plan_for_one_worker(Program program);

// Moves to the front the kernels that need only parameters and each other, and that count, test or
// read sizes. A loop can then decide its next trip before this one's work is done.
void hoist_control(Plan& plan, const CallGraph& call_graph);

bool touches_closure(const FunctionPlan& placed, const Node& node);

// Moves each node that touches a function value to the closure worker. Any other call goes where
// all of its arms are, and becomes local; or else where its selector is made.
void place_calls(Plan& plan, const CallGraph& call_graph);

}  // namespace troupe::core
