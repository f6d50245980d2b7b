#pragma once

#include <optional>

#include "base/function_ref.hpp"
#include "placement/planner.hpp"

namespace troupe::core {

struct Sharded {
  std::optional<Layout> layout;
  double missing_bytes = 0;  // of memory, if that is why there is none
};

// The program sharded, if `placement` asks for that or it beats `rival`, the best arrangement that
// is not sharded. That is null if none fits. `relax` may make a workload need less memory.
Sharded sharded_layout(const Program& program, const Estimator& estimator,
                       const ClusterProfile& cluster, const Placement& placement,
                       const Arrangement* rival, FunctionRef<void(Workload&)> relax);

}  // namespace troupe::core
