#include "placement/cluster_profile.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

namespace troupe::core {
namespace {

// A core with AVX2, and gigabit Ethernet.
constexpr double kTypicalOperationsPerSecond = 80e9;
constexpr double kTypicalMemoryBytesPerSecond = 12e9;
constexpr double kTypicalGainOfBytes = 2;
constexpr LinkProfile kTypicalLink = {115e6, 100e-6};

// Figures come from files and from the wire, so they may be anything.
void assume_if_unknown(double& figure, double typical) {
  constexpr double kLeast = 1e-12;
  constexpr double kMost = 1e18;
  figure = figure > 0 ? std::clamp(figure, kLeast, kMost) : typical;
}

void complete_links(std::vector<LinkProfile>& links, size_t count) {
  links.resize(count);
  for (LinkProfile& link : links) {
    assume_if_unknown(link.bytes_per_second, kTypicalLink.bytes_per_second);
    assume_if_unknown(link.latency_seconds, kTypicalLink.latency_seconds);
  }
}

}  // namespace

ClusterProfile ClusterProfile::assumed(std::vector<std::string> addresses) {
  const size_t count = addresses.size();
  const std::vector<LinkProfile> links(count);
  return {std::move(addresses), std::vector<WorkerProfile>(count), std::vector(count, links),
          links};
}

Team ClusterProfile::everyone() const {
  Team team(workers.size());
  std::iota(team.begin(), team.end(), 0);
  return team;
}

Team ClusterProfile::fastest_first(Team team) const {
  std::ranges::stable_sort(team, std::greater(),
                           [&](int32_t worker) { return workers[worker].operations_per_second; });
  return team;
}

ClusterProfile ClusterProfile::completed() const {
  ClusterProfile result = *this;
  result.workers.resize(addresses.size());
  for (WorkerProfile& worker : result.workers) {
    worker.threads = std::max(worker.threads, 1);
    worker.memory_bytes = std::max<int64_t>(worker.memory_bytes, 0);
    assume_if_unknown(worker.operations_per_second, kTypicalOperationsPerSecond * worker.threads);
    assume_if_unknown(worker.byte_operations_per_second,
                      kTypicalGainOfBytes * worker.operations_per_second);
    // Cores share their memory's channels.
    assume_if_unknown(worker.memory_bytes_per_second,
                      kTypicalMemoryBytesPerSecond * std::sqrt(worker.threads));
  }
  result.links.resize(addresses.size());
  for (std::vector<LinkProfile>& row : result.links) complete_links(row, addresses.size());
  complete_links(result.launcher_links, addresses.size());
  return result;
}

ClusterProfile ClusterProfile::only(const Team& team) const {
  ClusterProfile result;
  for (const int32_t from : team) {
    result.addresses.push_back(addresses[from]);
    result.workers.push_back(workers[from]);
    result.launcher_links.push_back(launcher_links[from]);
    std::vector<LinkProfile>& row = result.links.emplace_back();
    for (const int32_t to : team) row.push_back(links[from][to]);
  }
  return result;
}

ClusterProfile ClusterProfile::while_busy(const Team& busy) const {
  struct Machine {
    double workers = 0;
    double busy_workers = 0;
    double busy_threads = 0;
  };
  std::map<uint64_t, Machine> machines;
  for (const WorkerProfile& worker : workers) ++machines[worker.machine].workers;
  for (const int32_t index : busy) {
    ++machines[workers[index].machine].busy_workers;
    machines[workers[index].machine].busy_threads += workers[index].threads;
  }

  ClusterProfile result = *this;
  for (const int32_t index : busy) {
    WorkerProfile& worker = result.workers[index];
    const Machine& machine = machines[worker.machine];
    if (worker.machine == 0 || machine.busy_workers == 1) continue;
    const double share_of_time =
        worker.machine_cores > 0 ? std::min(worker.machine_cores / machine.busy_threads, 1.0) : 1;
    worker.operations_per_second *= share_of_time;
    worker.byte_operations_per_second *= share_of_time;
    worker.memory_bytes_per_second *= share_of_time;
    if (worker.crowded_bytes_per_second > 0)
      worker.memory_bytes_per_second =
          std::min(worker.memory_bytes_per_second,
                   worker.crowded_bytes_per_second * machine.workers / machine.busy_workers);
    worker.machine = 0;
  }
  return result;
}

}  // namespace troupe::core
