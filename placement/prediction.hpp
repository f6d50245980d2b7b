#pragma once

#include "placement/partition.hpp"

namespace troupe::core {

// The same layout, with the times that it would take on a cluster of these speeds.
Layout predicted_on(const ClusterProfile& cluster, Layout layout, const Estimator& estimator);

}  // namespace troupe::core
