#pragma once

#include <memory>
#include <vector>

#include "graph/wiring.hpp"

namespace troupe::core {

// The functions that a worker's stages can reach through local calls.
std::vector<FunctionId> local_functions(const Plan& plan, const Wiring& wiring, WorkerId worker);

// The constants that a worker needs, each once.
std::vector<std::shared_ptr<const Weight>> weights_of(const Plan& plan, const Wiring& wiring,
                                                      WorkerId worker);

}  // namespace troupe::core
