#include <algorithm>
#include <cmath>

#include "placement/partition.hpp"

namespace troupe::core {
namespace {

// A core with AVX2, and gigabit Ethernet.
constexpr double kTypicalOperationsPerSecond = 80e9;
constexpr double kTypicalMemoryBytesPerSecond = 12e9;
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

ClusterProfile ClusterProfile::completed() const {
  ClusterProfile result = *this;
  result.workers.resize(addresses.size());
  for (WorkerProfile& worker : result.workers) {
    worker.threads = std::max(worker.threads, 1);
    worker.memory_bytes = std::max<int64_t>(worker.memory_bytes, 0);
    assume_if_unknown(worker.operations_per_second, kTypicalOperationsPerSecond * worker.threads);
    // Cores share their memory's channels.
    assume_if_unknown(worker.memory_bytes_per_second,
                      kTypicalMemoryBytesPerSecond * std::sqrt(worker.threads));
  }
  result.links.resize(addresses.size());
  for (std::vector<LinkProfile>& row : result.links) complete_links(row, addresses.size());
  complete_links(result.launcher_links, addresses.size());
  return result;
}

}  // namespace troupe::core
