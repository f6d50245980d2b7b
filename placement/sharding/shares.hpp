#pragma once

#include <optional>
#include <vector>

#include "analysis/estimate.hpp"
#include "base/profiles.hpp"
#include "placement/sharding/divisions.hpp"
#include "placement/sharding/piece.hpp"

namespace troupe::core {

// Which worker does what.
struct Shares {
  std::vector<Pieces> pieces;  // for each family
  // For each function and node: the worker of a kernel that is undivided, yet too large to repeat.
  std::vector<std::vector<std::optional<WorkerId>>> homes;
};

// Gives workers shares in proportion to their speed, as far as their memory allows. A kernel may
// be repeated if its weights are at most `most_repeated_bytes`.
Shares share_out(const Program& program, const Divisions& divisions, const Estimator& estimator,
                 const std::vector<WorkerProfile>& workers, double most_repeated_bytes);

}  // namespace troupe::core
