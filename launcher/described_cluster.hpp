#pragma once

#include "launcher/launch_options.hpp"

namespace troupe::core {

// What a survey would find, for showing a plan. It starts no worker. It surveys running ones,
// unless their speeds are on paper, and goes by the paper if they cannot be reached.
ClusterProfile described_cluster(const LaunchOptions& options);

}  // namespace troupe::core
