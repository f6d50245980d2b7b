#pragma once

#include "graph/program.hpp"

// Passes over a whole program, each in the file of its name. None changes what it computes.
namespace troupe::core {

// A call of a closure that is made in the same function becomes a call of its function, or a
// switch between functions, so that the closure is never built. Needs no facts.
void resolve_closures(Program& program);

// Replaces direct calls by their callees, as far as a budget of growth allows, and drops the
// functions that are no longer called.
void inline_calls(Program& program);

// Kernels that compute the same from the same run once.
void merge_duplicates(Program& program);

// Drops the nodes, parameters, constants and functions on which no result depends.
void prune(Program& program);

// Puts calls that do not depend on each other side by side, where they can fork, and a tail call
// last.
void order_calls(Program& program);

}  // namespace troupe::core
