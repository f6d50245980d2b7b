#include "launcher/described_cluster.hpp"

#include <algorithm>
#include <limits>

#include "base/memory.hpp"
#include "cluster/hosts/machine_share.hpp"
#include "cluster/measure.hpp"
#include "placement/loopback.hpp"

namespace troupe::core {
namespace {

WorkerProfile measure_threads(int threads) {
  ThreadPool pool(threads);
  return measure_worker(pool);
}

ClusterProfile this_machine(const LaunchOptions& options) {
  if (options.local_workers == 0) {
    // Within one process, values pass as pointers.
    constexpr LinkProfile kNoWire = {std::numeric_limits<double>::max(), 1e-6};
    return {{kInProcessAddress}, {measure_threads(options.threads)}, {{kNoWire}}, {kNoWire}};
  }
  const Topology topology;
  ClusterProfile profile{options.addresses()};
  WorkerProfile worker{.threads = 0};
  int all_threads = 0;
  for (int i = 0; i < options.local_workers; ++i) {
    const MachineShare share(topology.nodes(), i, options.local_workers);
    const int threads = options.threads > 0 ? options.threads : share.default_threads();
    if (threads != worker.threads) worker = measure_threads(threads);
    worker.memory_bytes = share.memory_of(usable_memory_bytes());
    profile.workers.push_back(worker);
    all_threads += threads;
  }
  ThreadPool all(std::min(all_threads, available_threads()));
  const double bandwidth = measure_memory(all);
  for (WorkerProfile& each : profile.workers) {
    note_this_machine(each);
    each.crowded_bytes_per_second = bandwidth * each.threads / all_threads;
  }
  link_by_loopback(profile);
  return profile;
}

}  // namespace

ClusterProfile described_cluster(const LaunchOptions& options) {
  if (options.workers.empty()) return this_machine(options);
  const auto has_speed = [](const WorkerProfile& worker) {
    return worker.operations_per_second > 0;
  };
  if (std::ranges::any_of(options.on_paper.workers, has_speed)) return options.on_paper;
  try {
    WeightStore store(options.cache);
    return remote_pool(options.network, options.names(), store, {})->survey(true).profile;
  } catch (const Error& error) {
    options.on_warning(fmt::format("{}; planning with assumed speeds", error.what()));
    return options.on_paper.addresses.empty() ? ClusterProfile::assumed(options.workers)
                                              : options.on_paper;
  }
}

}  // namespace troupe::core
