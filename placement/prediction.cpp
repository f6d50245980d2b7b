#include "placement/prediction.hpp"

#include <algorithm>

#include "placement/replicas.hpp"
#include "placement/sharding/latency.hpp"

namespace troupe::core {

Layout predicted_on(const ClusterProfile& cluster, Layout layout, const Estimator& estimator) {
  // Replicas differ in where nodes run, but not in their program.
  const Program& program = layout.replicas.front().plan->program;
  const Workload workload = workload_of(program, CallGraph(program), estimator);
  std::vector<Arrangement> arrangements;
  for (Layout::Replica& replica : layout.replicas) {
    const Forecast expected = forecast(workload, *replica.plan, replica.members, cluster);
    replica.seconds_per_request =
        layout.is_sharded
            ? sharded_latency(workload, *replica.plan, estimator, replica.members, cluster)
            : expected.latency;
    replica.requests_per_second = 1 / expected.period;
    // The memory stays as it was judged, which may have left assumed sizes out.
    if (replica.loads.empty()) replica.loads = expected.loads;
    for (size_t member = 0; member < replica.loads.size(); ++member)
      replica.loads[member].seconds = expected.loads[member].seconds;
    arrangements.push_back({.forecast = expected});
  }
  layout.latency_seconds =
      std::ranges::min_element(layout.replicas, {}, &Layout::Replica::seconds_per_request)
          ->seconds_per_request;
  layout.requests_per_second = requests_per_second(arrangements, cluster);
  return layout;
}

}  // namespace troupe::core
