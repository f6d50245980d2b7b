#pragma once

#include "base/json.hpp"
#include "placement/partition.hpp"

namespace troupe::core {

// Each worker's actors and arrows, with the speeds that the layout predicts.
Json plan_json(const Layout& layout, const ClusterProfile& cluster, const Estimator& estimator);

}  // namespace troupe::core
