#pragma once

#include "placement/forecast.hpp"

namespace troupe::core {

// The seconds that one request takes on a plan whose workers compute side by side and exchange
// values. The plan's worker k is team[k].
double sharded_latency(const Workload& workload, const Plan& plan, const Estimator& estimator,
                       const Team& team, const ClusterProfile& cluster);

}  // namespace troupe::core
