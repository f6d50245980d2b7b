#include "placement/packing.hpp"

#include <algorithm>
#include <deque>

#include "placement/costs.hpp"

namespace troupe::core {

// Consecutive tasks on one worker, and the memory that they need. Both ends only move forwards.
class Packing::Run {
 public:
  using Position = Workload::Position;

  Run(const Packing& packing, int32_t worker, Position first, double extra_bytes)
      : workload_(packing.workload_),
        pinned_(packing.pinned_),
        capacity_(usable_bytes(packing.cluster_.workers[worker]) + extra_bytes),
        users_(workload_.holdings.size()),
        first_(first),
        end_(first) {
    for (Position position : packing.pinned_tasks_[worker]) {
      hold(position, 1);
      pinned_live_bytes_ = std::max(pinned_live_bytes_, workload_.tasks[position].live_bytes);
    }
  }

  bool fits() const {
    const double live = peaks_.empty() ? 0 : workload_.tasks[peaks_.front()].live_bytes;
    return held_bytes_ + std::max(live, pinned_live_bytes_) <= capacity_;
  }

  // Takes tasks until one is too many. Gives the end of those that fit.
  Position grow() {
    while (fits() && end_ < workload_.size()) take(end_++);
    return fits() ? end_ : std::max(end_ - 1, first_);
  }

  void drop_first() {
    if (first_ == end_) take(end_++);
    if (pinned_[first_] == kUnassigned) hold(first_, -1);
    if (!peaks_.empty() && peaks_.front() == first_) peaks_.pop_front();
    ++first_;
  }

 private:
  void take(Position position) {
    if (pinned_[position] != kUnassigned) return;
    hold(position, 1);
    const double live = workload_.tasks[position].live_bytes;
    while (!peaks_.empty() && workload_.tasks[peaks_.back()].live_bytes <= live) peaks_.pop_back();
    peaks_.push_back(position);
  }

  void hold(Position position, int32_t change) {
    for (int32_t id : workload_.tasks[position].holdings) {
      const bool was_held = users_[id] > 0;
      users_[id] += change;
      if (was_held != (users_[id] > 0)) held_bytes_ += change * workload_.holdings[id].bytes;
    }
  }

  const Workload& workload_;
  const Assignment& pinned_;
  const double capacity_;
  std::vector<int32_t> users_;  // of each holding
  Position first_;
  Position end_;
  double held_bytes_ = 0;
  double pinned_live_bytes_ = 0;
  std::deque<Position> peaks_;  // the tasks with more live bytes than any after them
};

Packing::Packing(const Workload& workload, const Assignment& pinned, const ClusterProfile& cluster)
    : workload_(workload),
      pinned_(pinned),
      cluster_(cluster),
      pinned_tasks_(cluster.workers.size()) {
  for (Workload::Position position = 0; position < workload.size(); ++position)
    if (pinned[position] != kUnassigned) pinned_tasks_[pinned[position]].push_back(position);
}

std::vector<Workload::Position> Packing::reach(int32_t worker) const {
  std::vector<Workload::Position> ends(workload_.size());
  Run run(*this, worker, 0, 0);
  for (Workload::Position& end : ends) {
    end = run.grow();
    run.drop_first();
  }
  return ends;
}

std::optional<Assignment> Packing::fill(const Team& order, double extra_bytes) const {
  Assignment assignment;
  for (int32_t worker : order) {
    const auto first = static_cast<Workload::Position>(assignment.size());
    if (first == workload_.size() && pinned_tasks_[worker].empty()) continue;
    Run run(*this, worker, first, extra_bytes);
    if (!run.fits()) return std::nullopt;
    assignment.resize(run.grow(), worker);
  }
  if (std::ssize(assignment) < workload_.size()) return std::nullopt;
  return assignment;
}

double Packing::extra_bytes_needed(const Team& order) const {
  constexpr int kHalvings = 16;
  if (fill(order)) return 0;
  double enough = 1;
  while (!fill(order, enough)) enough *= 2;
  double too_little = enough / 2;
  for (int halving = 0; halving < kHalvings; ++halving) {
    const double middle = (too_little + enough) / 2;
    (fill(order, middle) ? enough : too_little) = middle;
  }
  return enough;
}

}  // namespace troupe::core
