#include "cluster/hosts/machine_share.hpp"

#include <algorithm>

#include "base/control_group.hpp"
#include "base/error.hpp"
#include "base/rounding.hpp"

namespace troupe::core {
namespace {

double memory_in(std::span<const NumaNode> nodes) {
  double bytes = 0;
  for (const NumaNode& node : nodes) bytes += static_cast<double>(node.memory_bytes);
  return bytes;
}

int threads_within_quota(int cores) {
  return ControlGroupLimits::of_this_process().useful_threads(cores);
}

}  // namespace

MachineShare::MachineShare(std::span<const NumaNode> nodes, int worker, int workers)
    : machine_cores_(cores_in(nodes)) {
  if (worker < 0 || worker >= workers)
    throw InputError("there is no worker {} among {}", worker + 1, workers);
  const auto first_node_of = [&](int number) {
    return static_cast<int>(number * std::ssize(nodes) / workers);
  };
  first_node_ = first_node_of(worker);
  node_count_ = std::max(first_node_of(worker + 1) - first_node_, 1);
  for (int other = 0; other < workers; ++other)
    if (first_node_of(other) == first_node_) ++workers_on_node_;

  const std::span<const NumaNode> own = nodes.subspan(first_node_, node_count_);
  cores_ = cores_in(own);
  if (own.size() < nodes.size()) part_of_memory_ = memory_in(own) / memory_in(nodes);
}

int MachineShare::threads_of(int machine_threads) const {
  return std::max(machine_threads * cores_ / (machine_cores_ * workers_on_node_), 1);
}

int MachineShare::default_threads() const {
  return threads_of(threads_within_quota(machine_cores_));
}

int64_t MachineShare::memory_of(int64_t machine_bytes) const {
  return static_cast<int64_t>(static_cast<double>(machine_bytes) * part_of_memory_);
}

int nodes_needed_for(int threads, std::span<const NumaNode> nodes) {
  const int cores = cores_in(nodes);
  const int busy_cores = threads > 0 ? std::min(threads, cores) : threads_within_quota(cores);
  return static_cast<int>(divide_up(busy_cores * std::ssize(nodes), cores));
}

}  // namespace troupe::core
