#pragma once

#include "graph/plan.hpp"

namespace troupe::core {

// Throws a ClusterError unless every index is in range, every value is made once and before it is
// read, and every call fits its callees. Kernels check their own inputs as they run.
void validate(const Plan& plan);

}  // namespace troupe::core
