#include "launcher/planning.hpp"

#include <algorithm>
#include <cmath>

#include "placement/loopback.hpp"
#include "placement/prediction.hpp"
#include "placement/replan.hpp"

namespace troupe::core {
namespace {

// Figures near the median become one, and all go to the nearest power of two.
void steady(std::vector<LinkProfile>& links, double LinkProfile::* figure) {
  constexpr double kNear = 3;
  if (links.empty()) return;
  std::vector<LinkProfile> sorted = links;
  std::ranges::sort(sorted, {}, figure);
  const double median = sorted[sorted.size() / 2].*figure;
  for (LinkProfile& link : links) {
    double& value = link.*figure;
    if (value < median * kNear && median < value * kNear) value = median;
    if (value > 0) value = std::exp2(std::round(std::log2(value)));
  }
}

// Like workers of one machine differ only by noise, which must not cost one of them its replica.
void level_neighbours(std::vector<WorkerProfile>& workers, double WorkerProfile::* figure) {
  constexpr double kNear = 0.75;
  const std::vector<WorkerProfile> measured = workers;
  for (WorkerProfile& worker : workers) {
    const double own = worker.*figure;
    for (const WorkerProfile& other : measured)
      if (worker.machine != 0 && other.machine == worker.machine &&
          other.threads == worker.threads && own > other.*figure * kNear)
        worker.*figure = std::max(worker.*figure, other.*figure);
  }
}

// A few tokens hardly feel a link's bandwidth, and a busy machine alone can add milliseconds.
bool launcher_links_matter(const ClusterProfile& profile, const LaunchOptions& options) {
  constexpr double kFarSeconds = 5e-3;
  if (options.placement.kind == Placement::Kind::kPipeline) return false;
  const auto is_far = [](const LinkProfile& link) { return link.latency_seconds > kFarSeconds; };
  return !options.sends_only_tokens || std::ranges::any_of(profile.launcher_links, is_far);
}

ClusterProfile without_speeds(const ClusterProfile& surveyed) {
  ClusterProfile profile = ClusterProfile::assumed(surveyed.addresses);
  for (size_t i = 0; i < surveyed.workers.size(); ++i)
    profile.workers[i] = {.memory_bytes = surveyed.workers[i].memory_bytes,
                          .threads = surveyed.workers[i].threads};
  return profile;
}

void keep_own_part(std::vector<WorkerProfile>& workers, const Tenancy& tenancy) {
  double all = 0;
  for (const WorkerProfile& worker : workers) all += worker.memory_bytes;
  for (WorkerProfile& worker : workers)
    worker.memory_bytes = std::llround(worker.memory_bytes * tenancy.part_of(all));
}

// A single token is bound by memory, and so may gain too little from dividing its layers. Prompts
// are bound by arithmetic, and get their way if a token stays about as quick.
Layout divided_for_prompts(Layout whole, const Program& program, const InputShapes& shapes,
                           const ClusterProfile& cluster, const LaunchOptions& options) {
  constexpr double kNoise = 1.1;  // of the measured bandwidths
  const Placement& placement = options.placement;
  if (options.prompt_shapes.empty() || !plans_by_speed(options, cluster.workers.size()) ||
      placement.kind != Placement::Kind::kAuto || placement.goal != Placement::Goal::kLatency ||
      !placement.pins.empty() || whole.replicas.front().members.size() > 1)
    return whole;
  InputShapes prompt = options.prompt_shapes;
  prompt.insert(shapes.begin(), shapes.end());
  std::optional<Layout> for_prompts =
      partition_if_it_fits(program, Estimator(program, prompt), cluster, placement);
  if (!for_prompts || for_prompts->replicas.front().members.size() == 1) return whole;
  const Layout divided =
      predicted_on(cluster.completed(), std::move(*for_prompts), Estimator(program, shapes));
  return divided.latency_seconds <= whole.latency_seconds * kNoise ? divided : whole;
}

}  // namespace

bool plans_by_speed(const LaunchOptions& options, size_t worker_count) {
  return !options.workers.empty() && worker_count > 1 &&
         options.placement.kind != Placement::Kind::kRandom;
}

ClusterProfile steadied(ClusterProfile surveyed, const LaunchOptions& options) {
  ClusterProfile profile = plans_by_speed(options, surveyed.workers.size())
                               ? std::move(surveyed)
                               : without_speeds(surveyed);
  for (const auto figure :
       {&WorkerProfile::operations_per_second, &WorkerProfile::byte_operations_per_second,
        &WorkerProfile::memory_bytes_per_second, &WorkerProfile::crowded_bytes_per_second})
    level_neighbours(profile.workers, figure);
  const size_t count = profile.workers.size();
  if (options.local_workers > 0) {
    for (WorkerProfile& worker : profile.workers) worker.memory_bytes /= count;
    link_by_loopback(profile);
  } else if (!launcher_links_matter(profile, options)) {
    profile.launcher_links.assign(count, {});
  } else {
    steady(profile.launcher_links, &LinkProfile::bytes_per_second);
    steady(profile.launcher_links, &LinkProfile::latency_seconds);
  }
  keep_own_part(profile.workers, options.tenancy);
  return profile;
}

PlannedLayout plan_layout(const Program& program, const Program& imported,
                          const InputShapes& shapes, const ClusterProfile& surveyed,
                          const LaunchOptions& options, const Layout* running) {
  // A pin by number means the same worker when others before it have gone.
  Placement placement = options.placement;
  const std::vector<std::string> addresses = options.addresses();
  for (Pin& pin : placement.pins)
    for (size_t index = 0; index < addresses.size(); ++index)
      if (pin.worker == std::to_string(index)) pin.worker = addresses[index];
  const ClusterProfile cluster = steadied(surveyed, options);

  const std::vector<InputShapes>& smaller = options.smaller_shapes;
  for (size_t tried = 0;; ++tried) {
    const InputShapes& sizes = tried == 0 ? shapes : smaller[tried - 1];
    const Estimator estimator(program, sizes);
    try {
      if (running != nullptr)
        return {replan(program, estimator, cluster, placement, imported, *running), tried,
                estimator};
      Layout layout = partition(program, estimator, cluster, placement, &imported);
      return {divided_for_prompts(std::move(layout), program, sizes, cluster, options), tried,
              estimator};
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kLimit || tried == smaller.size()) throw;
    }
  }
}

}  // namespace troupe::core
