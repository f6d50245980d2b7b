#pragma once

#include <cstdint>
#include <filesystem>
#include <limits>

namespace troupe::core {

// The lowest limits among a process's control groups and their ancestors, of version 1 or 2.
struct ControlGroupLimits {
  double cores = std::numeric_limits<double>::infinity();  // seconds of CPU time a second
  int64_t memory_bytes = std::numeric_limits<int64_t>::max();

  // Read once.
  static const ControlGroupLimits& of_this_process();
  // From the /proc/self and the mounts that lie below `root`.
  static ControlGroupLimits read(const std::filesystem::path& root);

  // As many of these threads as it takes to use up the quota. More would only be throttled.
  int useful_threads(int threads) const;
};

}  // namespace troupe::core
