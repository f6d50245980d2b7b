#pragma once

#include <span>
#include <vector>

#include "graph/weight_part.hpp"
#include "graph/wiring.hpp"

namespace troupe::core {

// What one worker is sent: the program's structure and placement, from which it derives its actors,
// without facts and without the other workers' weights.
struct EncodedPlan {
  Tensor bytes;
  // Its stored weights and its slices of them, except the smallest, which are in the bytes.
  std::vector<WeightPart> offered;
};

EncodedPlan encode_plan(const Plan& plan, const Wiring& wiring, WorkerId worker);

// Throws a ClusterError unless the bytes are a plan that is safe to wire.
Plan decode_plan(std::span<const std::byte> bytes, std::span<const Tensor> offered);

}  // namespace troupe::core
