#pragma once

#include <optional>

#include "analysis/estimate.hpp"
#include "placement/layout.hpp"
#include "placement/placement.hpp"

namespace troupe::core {

// Decides where each node of an analysed program runs. A pure function. Throws a LimitError if the
// program does not fit the workers' memory, and an InputError for a pin that cannot hold. Through
// `imported`, a pin finds what became of a node that rewrites fused away. Nothing is predicted for
// a lone worker of which nothing is known.
Layout partition(Program program, const Estimator& estimator, const ClusterProfile& cluster,
                 const Placement& placement, const Program* imported = nullptr);

// The same, with nothing in place of the LimitError.
std::optional<Layout> partition_if_it_fits(const Program& program, const Estimator& estimator,
                                           const ClusterProfile& cluster,
                                           const Placement& placement);

}  // namespace troupe::core
