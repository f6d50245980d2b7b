#pragma once

#include "launcher/membership.hpp"

namespace troupe::core {

// Unlike the loss of a worker, this is not mended by trying again.
class BrokenLink : public ClusterError {
 public:
  using ClusterError::ClusterError;
};

// Has every worker that is there reach every other, and if `measure`, time itself and its links.
// Where neither of two can dial the other, it leaves out as few workers as it can, or throws if
// `all_or_none`.
AvailableWorkers survey_workers(Membership& membership, bool measure, bool all_or_none);

}  // namespace troupe::core
