#include "placement/sharding/teams.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "placement/cuts.hpp"

namespace troupe::core {
namespace {

// The workers of each machine, the machine with the fastest worker first.
std::vector<Team> machines_of(const ClusterProfile& cluster) {
  std::vector<Team> machines;
  std::map<uint64_t, size_t> places;
  for (const int32_t worker : cluster.fastest_first(cluster.everyone())) {
    const uint64_t machine = cluster.workers[worker].machine;
    const auto [place, is_new] = places.try_emplace(machine, machines.size());
    (is_new || machine == 0 ? machines.emplace_back() : machines[place->second]).push_back(worker);
  }
  return machines;
}

// A cluster in which each team is one worker.
ClusterProfile as_workers(std::span<const Team> teams, const ClusterProfile& cluster) {
  Team leaders;
  for (const Team& team : teams) leaders.push_back(team.front());
  ClusterProfile merged = cluster.only(leaders);
  for (size_t index = 0; index < teams.size(); ++index) {
    WorkerProfile& sum = merged.workers[index];
    for (const int32_t member : std::span(teams[index]).subspan(1)) {
      const WorkerProfile& worker = cluster.workers[member];
      sum.operations_per_second += worker.operations_per_second;
      sum.byte_operations_per_second += worker.byte_operations_per_second;
      sum.memory_bytes_per_second += worker.memory_bytes_per_second;
      const bool is_unlimited = sum.memory_bytes == 0 || worker.memory_bytes == 0;
      sum.memory_bytes = is_unlimited ? 0 : sum.memory_bytes + worker.memory_bytes;
    }
  }
  return merged;
}

}  // namespace

std::vector<size_t> team_sizes(const ClusterProfile& cluster) {
  std::set<size_t> sizes = {machines_of(cluster).front().size()};
  for (size_t size = cluster.workers.size(); size > 1; size = (size + 1) / 2) sizes.insert(size);
  sizes.erase(1);
  return {sizes.begin(), sizes.end()};
}

std::vector<Team> teams_of(size_t size, const ClusterProfile& cluster) {
  Team all;
  for (const Team& machine : machines_of(cluster))
    all.insert(all.end(), machine.begin(), machine.end());
  std::vector<Team> teams;
  for (size_t first = 0; first + size <= all.size(); first += size)
    std::ranges::sort(teams.emplace_back(all.begin() + first, all.begin() + first + size));
  return teams;
}

size_t fewest_teams_for(const Workload& workload, std::span<const Team> teams,
                        const ClusterProfile& cluster) {
  const ClusterProfile merged = as_workers(teams, cluster);
  const Assignment no_pins(workload.size(), kUnassigned);
  const std::optional<Assignment> filled =
      Packing(workload, no_pins, merged).fill(merged.everyone());
  if (!filled) return teams.size() + 1;
  return filled->empty() ? 1 : filled->back() + 1;
}

std::optional<Assignment> cut_among(const Workload& workload, std::span<const Team> teams,
                                    const ClusterProfile& cluster) {
  const ClusterProfile merged = as_workers(teams, cluster);
  const Assignment no_pins(workload.size(), kUnassigned);
  return Cutter(workload, no_pins, merged).cut(merged.everyone(), Cutter::Aim::kEveryWorker);
}

}  // namespace troupe::core
