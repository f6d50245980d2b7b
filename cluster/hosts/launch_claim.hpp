#pragma once

#include <filesystem>

#include "base/descriptor.hpp"

namespace troupe::core {

// Marks this process as the one that keeps a cluster file's workers up, for this user on this
// machine. It is a socket without a file, so nothing stale is left however the process ends.
class LaunchClaim {
 public:
  // Throws a ClusterError if another process has the claim.
  explicit LaunchClaim(const std::filesystem::path& cluster_file);

  // Asks the holder to stop, and waits until it has. Throws a ClusterError if there is none.
  static void stop_holder(const std::filesystem::path& cluster_file);

 private:
  Descriptor socket_;
};

}  // namespace troupe::core
