#pragma once

#include "graph/program.hpp"

namespace troupe::core {

// Tells a troupe.Stack the type and shape that its loop's scan output has after no trips, and drops
// the inputs that this does not need.
void refine_stack(Node& node, const Facts& variables);

}  // namespace troupe::core
