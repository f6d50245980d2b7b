#pragma once

#include <optional>
#include <vector>

#include "analysis/estimate.hpp"
#include "base/profiles.hpp"
#include "graph/plan.hpp"

namespace troupe::core {

// What shard() divides: the program with each product of a group in a node of its own.
Program with_single_products(Program program);

// Tensor parallelism: rewrites an analysed program so that the workers share each product's weights
// and each attention's heads, and places it. None if it has no product to share.
std::optional<Plan> shard(const Program& program, const Estimator& estimator,
                          const std::vector<WorkerProfile>& workers);

}  // namespace troupe::core
