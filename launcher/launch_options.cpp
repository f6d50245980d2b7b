#include "launcher/launch_options.hpp"

#include <algorithm>

#include "cluster/measure.hpp"
#include "launcher/placement/loopback.hpp"

namespace troupe::core {
namespace {

ClusterProfile this_machine(int32_t workers, int threads) {
  ThreadPool pool(threads);
  ClusterProfile profile = ClusterProfile::assumed(std::vector<std::string>(workers));
  profile.workers.assign(workers, measure_worker(pool));
  link_by_loopback(profile);
  return profile;
}

}  // namespace

int32_t LaunchOptions::worker_count() const {
  if (local_workers > 0 && !workers.empty())
    throw InputError("local workers and running workers cannot be used together");
  if (local_workers < 0 || threads < 0)
    throw InputError("a count of workers or threads is negative");
  return std::max<int32_t>({1, local_workers, static_cast<int32_t>(workers.size())});
}

int LaunchOptions::local_threads() const {
  return threads > 0 ? threads : std::max(1, available_threads() / worker_count());
}

ClusterProfile LaunchOptions::described() const {
  if (workers.empty()) return this_machine(worker_count(), local_threads());
  const auto has_speed = [](const WorkerProfile& worker) {
    return worker.operations_per_second > 0;
  };
  if (std::ranges::any_of(on_paper.workers, has_speed)) return on_paper;
  try {
    return remote_crew(network, workers, cache, {})->survey(true).profile;
  } catch (const Error& error) {
    on_warning(fmt::format("{}; planning with assumed speeds", error.what()));
    return on_paper.addresses.empty() ? ClusterProfile::assumed(workers) : on_paper;
  }
}

}  // namespace troupe::core
