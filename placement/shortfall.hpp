#pragma once

#include "placement/planner.hpp"

namespace troupe::core {

// Throws the LimitError that says how much memory is missing.
[[noreturn]] void refuse_for_memory(Planner& planner, const Workload& workload,
                                    const Program& program, const Placement& placement,
                                    double missing_when_sharded);

}  // namespace troupe::core
