#include "placement/replan.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "placement/mend_replica.hpp"
#include "placement/pins.hpp"
#include "placement/prediction.hpp"
#include "placement/replicas.hpp"

namespace troupe::core {
namespace {

using Kind = Placement::Kind;

// When workers have joined, a plan made from nothing has to be so many times as good.
constexpr double kGainWorthMoving = 1.5;

bool has_all(const std::vector<std::string>& addresses, const std::vector<std::string>& wanted) {
  return std::ranges::all_of(wanted, [&](const std::string& address) {
    return std::ranges::count(addresses, address) > 0;
  });
}

// Workers that come back still have the weights that they were first given.
const Layout& layout_to_follow(const Layout& running, const ClusterProfile& cluster) {
  const bool all_are_back = running.first && has_all(cluster.addresses, running.first->addresses) &&
                            !has_all(running.addresses, running.first->addresses);
  return all_are_back ? *running.first : running;
}

class Replanner {
 public:
  Replanner(const Program& program, const Estimator& estimator, const ClusterProfile& cluster,
            const Placement& placement, const Layout& before)
      : program_(program),
        estimator_(estimator),
        known_(cluster),
        cluster_(cluster.completed()),
        placement_(placement),
        replicas_(before.replicas) {
    for (Layout::Replica& replica : replicas_)
      for (int32_t& member : replica.members) member = index_of(before.addresses[member]);
    for (const std::string& address : cluster.addresses)
      if (!has_all(before.addresses, {address})) newcomers_.push_back(index_of(address));
  }

  // Nothing if it is as well to begin anew.
  std::optional<Layout> run() && {
    // Another shard changes every slice, and a second worker is the first chance to spread experts.
    const bool divides_anew = placement_.kind == Kind::kTensor ||
                              (placement_.kind == Kind::kExperts && !replicas_.front().experts);
    if (divides_anew && !newcomers_.empty()) return std::nullopt;
    const bool has_freed_workers = mend_replicas();
    if (replicas_.empty()) return std::nullopt;
    Layout kept = predicted_on(cluster_, {replicas_}, estimator_);
    if (placement_.kind == Kind::kAuto && (has_freed_workers || !newcomers_.empty())) {
      add_copies(kept.latency_seconds);
      kept = predicted_on(cluster_, {replicas_}, estimator_);
    }
    std::ranges::stable_sort(kept.replicas, {}, &Layout::Replica::seconds_per_request);
    kept.addresses = cluster_.addresses;
    if (newcomers_.empty()) return kept;
    const std::optional<Layout> fresh =
        partition_if_it_fits(program_, estimator_, known_, placement_);
    return fresh && is_far_better(predicted_on(cluster_, *fresh, estimator_), kept) ? fresh : kept;
  }

 private:
  int32_t index_of(const std::string& address) const {
    const auto found = std::ranges::find(cluster_.addresses, address);
    return found == cluster_.addresses.end() ? kUnassigned : found - cluster_.addresses.begin();
  }

  // The fastest first.
  Team spare_workers() const {
    const Team busy = members_of(replicas_);
    Team spare = cluster_.everyone();
    std::erase_if(spare, [&](int32_t worker) { return std::ranges::count(busy, worker) > 0; });
    return cluster_.fastest_first(std::move(spare));
  }

  // Drops those that cannot go on, and says whether there were any.
  bool mend_replicas() {
    const Team must_work = placement_.kind == Kind::kAuto ? Team() : newcomers_;
    const std::vector<Layout::Replica> old = replicas_;  // which the predictor refers to
    Predictor predictor(estimator_);
    for (Layout::Replica& replica : replicas_) {
      const size_t lost = std::ranges::count(replica.members, kUnassigned);
      const bool grows = !must_work.empty() || (replica.experts && !newcomers_.empty());
      replica.loads.clear();
      if (lost == 0 && !grows && predictor.forecast_of(replica, cluster_).missing_bytes == 0)
        continue;
      replica = lost == replica.members.size()
                    ? Layout::Replica()
                    : mended(replica, {spare_workers(), must_work}, estimator_, cluster_)
                          .value_or(Layout::Replica());
    }
    return std::erase_if(replicas_, [](const Layout::Replica& each) { return !each.plan; }) > 0;
  }

  void add_copies(double quickest_seconds) {
    const Team spare = spare_workers();
    if (spare.empty()) return;
    const std::optional<Layout> copies =
        partition_if_it_fits(program_, estimator_, cluster_.only(spare), placement_);
    if (!copies) return;
    for (Layout::Replica copy : copies->replicas) {
      if (copy.experts ||
          copy.seconds_per_request > quickest_seconds * most_delay_for(placement_.goal))
        continue;
      for (int32_t& member : copy.members) member = spare[member];
      replicas_.push_back(std::move(copy));
    }
  }

  bool is_far_better(const Layout& fresh, const Layout& kept) const {
    if (placement_.kind == Kind::kPipeline || placement_.goal == Placement::Goal::kThroughput)
      return fresh.requests_per_second > kept.requests_per_second * kGainWorthMoving;
    return fresh.latency_seconds * kGainWorthMoving < kept.latency_seconds;
  }

  const Program& program_;
  const Estimator& estimator_;
  const ClusterProfile& known_;
  const ClusterProfile cluster_;
  const Placement& placement_;
  // Their members are those of this cluster, or kUnassigned.
  std::vector<Layout::Replica> replicas_;
  Team newcomers_;
};

}  // namespace

Layout replan(const Program& program, const Estimator& estimator, const ClusterProfile& cluster,
              const Placement& placement, const Program& imported, const Layout& running) {
  std::optional<Layout> layout;
  if (placement.pins.empty() && placement.kind != Kind::kRandom)
    layout =
        Replanner(program, estimator, cluster, placement, layout_to_follow(running, cluster)).run();
  if (!layout) layout = partition(program, estimator, cluster, placement, &imported);
  layout->first = running.first ? running.first : std::make_shared<const Layout>(running);
  return std::move(*layout);
}

}  // namespace troupe::core
