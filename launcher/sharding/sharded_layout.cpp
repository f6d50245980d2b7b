#include "launcher/sharding/sharded_layout.hpp"

#include <algorithm>
#include <numeric>

#include "launcher/sharding/latency.hpp"
#include "launcher/sharding/shard.hpp"
#include "launcher/survey.hpp"

namespace troupe::core {
namespace {

// Sharding takes every worker's time for one request, and any hiccup on a link delays it.
constexpr double kLeastShardingGain = 1.3;
// A quicker request cannot win back its exchanges, so no time is spent on finding that out.
constexpr double kLeastSecondsWorthSharding = 500e-6;

// Local workers share this machine's cores and memory, and their links are only assumed.
bool has_measured_links(const ClusterProfile& cluster) {
  const size_t count = cluster.addresses.size();
  for (size_t from = 0; from < count; ++from)
    for (size_t to = 0; to < count; ++to)
      if (from != to &&
          (from >= cluster.links.size() || to >= cluster.links[from].size() ||
           cluster.links[from][to].bytes_per_second <= 0 || cluster.links[from][to] == kLoopback))
        return false;
  return true;
}

// None if there is nothing to shard, or if it does not fit.
std::optional<Layout::Replica> sharded_over(const Team& team, const Program& program,
                                            const Estimator& estimator,
                                            const ClusterProfile& cluster,
                                            FunctionRef<void(Workload&)> relax) {
  std::vector<WorkerProfile> workers;
  for (const int32_t member : team) workers.push_back(cluster.workers[member]);
  std::optional<Plan> plan = shard(program, estimator, workers);
  if (!plan) return std::nullopt;
  Workload workload = workload_of(plan->program, CallGraph(plan->program), estimator);
  relax(workload);
  Forecast expected = forecast(workload, *plan, team, cluster);
  if (expected.missing_bytes > 0) return std::nullopt;
  const double latency = sharded_latency(workload, *plan, estimator, team, cluster);
  return Layout::Replica{std::make_shared<const Plan>(std::move(*plan)), team, latency,
                         1 / expected.period, std::move(expected.loads)};
}

bool uses_every_worker(const Plan& plan) {
  std::vector<bool> is_used(plan.worker_count);
  for (const FunctionPlan& function : plan.functions)
    for (const WorkerId worker : function.workers) is_used[worker] = true;
  return std::ranges::count(is_used, false) == 0;
}

// All workers, and then ever fewer of the fastest, since each one adds to every exchange.
std::vector<Team> teams_to_try(const ClusterProfile& cluster) {
  Team fastest(cluster.workers.size());
  std::iota(fastest.begin(), fastest.end(), 0);
  std::ranges::stable_sort(fastest, std::greater(), [&](int32_t worker) {
    return cluster.workers[worker].operations_per_second;
  });
  std::vector<Team> teams;
  for (size_t count = fastest.size(); count > 1; count = (count + 1) / 2)
    std::ranges::sort(teams.emplace_back(fastest.begin(), fastest.begin() + count));
  return teams;
}

}  // namespace

std::optional<Layout> sharded_layout(const Program& program, const Estimator& estimator,
                                     const ClusterProfile& cluster, const Placement& placement,
                                     const Arrangement* rival, FunctionRef<void(Workload&)> relax) {
  const bool is_asked = placement.kind == Placement::Kind::kTensor;
  const bool may_pay = rival == nullptr || (placement.goal == Placement::Goal::kLatency &&
                                            rival->forecast.latency > kLeastSecondsWorthSharding &&
                                            has_measured_links(cluster));
  if (!is_asked &&
      (placement.kind != Placement::Kind::kAuto || !placement.pins.empty() || !may_pay))
    return std::nullopt;

  const ClusterProfile completed = cluster.completed();
  std::optional<Layout::Replica> best;
  for (const Team& team : teams_to_try(completed)) {
    auto replica = sharded_over(team, program, estimator, completed, relax);
    if (!replica) break;
    if (!best || replica->seconds_per_request < best->seconds_per_request)
      best = std::move(replica);
    if (is_asked) break;
  }
  if (!best) return std::nullopt;
  const double seconds = best->seconds_per_request;
  if (rival != nullptr && (is_asked ? !uses_every_worker(*best->plan)
                                    : seconds * kLeastShardingGain > rival->forecast.latency))
    return std::nullopt;
  return Layout{{*best}, seconds, best->requests_per_second};
}

}  // namespace troupe::core
