#pragma once

#include <mutex>
#include <optional>

#include "cluster/hosts/local_workers.hpp"
#include "launcher/launch_options.hpp"

namespace troupe::core {

// What launchers with the same options can have in common: the weights in this process, and the
// local workers. Each has its own links to those. Safe from many threads.
class SharedWorkers {
 public:
  explicit SharedWorkers(const LaunchOptions& options) : store_(options.cache) {}

  WeightStore& store() { return store_; }
  // The first call starts the local workers. The pool must not outlive this.
  std::unique_ptr<WorkerPool> open_pool(const LaunchOptions& options);

 private:
  OpenEndpoint local_network(const LaunchOptions& options);

  WeightStore store_;
  std::mutex mutex_;
  std::optional<LocalWorkers> local_workers_;
};

}  // namespace troupe::core
