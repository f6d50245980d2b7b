#include "placement/sharding/sharded_layout.hpp"

#include <algorithm>

#include "placement/replicas.hpp"
#include "placement/sharding/latency.hpp"
#include "placement/sharding/shard.hpp"
#include "placement/sharding/teams.hpp"

namespace troupe::core {
namespace {

// Every worker is sent the structure of the whole plan. Only models with thousands of experts
// come near this.
constexpr size_t kMostSlices = 200'000;
// What each shard keeps a copy of may call for more stages than the weights do.
constexpr size_t kMostFurtherStages = 2;

// The first `stages` teams run the plan, and each further run of so many a copy, if it is as quick.
Divided sharded_over(std::span<const Team> teams, size_t stages, const Undivided& whole,
                     const ClusterProfile& cluster) {
  std::optional<Plan> made =
      shard_in_stages(whole.plan.program, whole.estimator, teams.first(stages), cluster);
  if (!made) return {};
  const auto plan = std::make_shared<const Plan>(std::move(*made));
  Workload workload = workload_of(plan->program, CallGraph(plan->program), whole.estimator);
  whole.relax(workload);

  Layout layout;
  std::vector<Arrangement> copies;
  for (; teams.size() >= stages; teams = teams.subspan(stages)) {
    Team members;
    for (const Team& team : teams.first(stages))
      members.insert(members.end(), team.begin(), team.end());
    const Forecast expected = sharded_forecast(workload, *plan, whole.estimator, members, cluster);
    if (copies.empty()) {
      if (expected.missing_bytes > 0) return {.missing_bytes = expected.missing_bytes};
      layout.latency_seconds = expected.latency;
    }
    if (expected.missing_bytes > 0 ||
        expected.latency > layout.latency_seconds * most_delay_for(Placement::Goal::kLatency))
      continue;
    layout.replicas.push_back({plan, members, expected.latency, 1 / expected.period, expected.loads,
                               static_cast<int32_t>(teams.front().size())});
    copies.push_back({.forecast = expected});
  }
  layout.requests_per_second = requests_per_second(copies, cluster);
  return {std::move(layout)};
}

std::optional<Layout> in_teams_of(size_t size, const Undivided& whole,
                                  const ClusterProfile& cluster) {
  const std::vector<Team> teams = teams_of(size, cluster);
  const size_t fewest = fewest_teams_for(whole.workload, teams, cluster);
  for (size_t stages = fewest; stages <= std::min(fewest + kMostFurtherStages, teams.size());
       ++stages) {
    Divided tried = sharded_over(teams, stages, whole, cluster);
    if (tried.missing_bytes == 0) return std::move(tried.layout);
  }
  return std::nullopt;
}

}  // namespace

Divided sharded_over_all(const Undivided& whole, const ClusterProfile& cluster) {
  const Team everyone = cluster.everyone();
  return sharded_over({&everyone, 1}, 1, whole, cluster);
}

// Each further member adds to every exchange, so once larger teams gain too little, none will.
std::optional<Layout> sharded_in_teams(const Undivided& whole, const ClusterProfile& cluster) {
  const size_t weights =
      std::ranges::count(whole.workload.holdings, true, &Workload::Holding::is_weight);
  std::optional<Layout> best;
  for (const size_t size : team_sizes(cluster)) {
    if (weights * size > kMostSlices) break;
    std::optional<Layout> tried = in_teams_of(size, whole, cluster);
    if (!tried) continue;
    if (best && tried->latency_seconds * kLeastGainFromDividing >= best->latency_seconds) break;
    best = std::move(tried);
  }
  return best;
}

}  // namespace troupe::core
