#include "placement/planner.hpp"

#include <algorithm>
#include <array>
#include <random>

#include "base/error.hpp"
#include "placement/control.hpp"
#include "placement/orders.hpp"

namespace troupe::core {

std::optional<Arrangement> best_of(std::vector<Arrangement> candidates, Placement::Goal goal) {
  constexpr double kNearlyEqual = 1.02;
  std::erase_if(candidates, [](const Arrangement& candidate) { return !candidate.fits(); });
  if (candidates.empty()) return std::nullopt;
  std::array figures = {&Forecast::latency, &Forecast::period};
  if (goal == Placement::Goal::kThroughput) std::ranges::reverse(figures);
  for (const auto figure : figures) {
    const auto of = [&](const Arrangement& candidate) { return candidate.forecast.*figure; };
    const double most = of(*std::ranges::min_element(candidates, {}, of)) * kNearlyEqual;
    std::erase_if(candidates, [&](const Arrangement& candidate) { return of(candidate) > most; });
  }
  return std::move(candidates.front());
}

Planner::Planner(Plan& plan, const CallGraph& call_graph, const Workload& workload,
                 const Assignment& pinned, const ClusterProfile& cluster)
    : plan_(plan),
      call_graph_(call_graph),
      workload_(workload),
      pinned_(pinned),
      cluster_(cluster),
      cutter_(workload, pinned, cluster) {
  const Node* first = nullptr;
  for (Workload::Position position = 0; position < workload.size(); ++position) {
    const Workload::Task& task = workload.tasks[position];
    const Node& node = plan.program.functions[task.function].nodes[task.node];
    if (pinned[position] == kUnassigned || !touches_closure(plan.functions[task.function], node))
      continue;
    if (first != nullptr && pinned[position] != pinned_closure_worker_)
      throw InputError(
          "{} and {} are pinned to different workers, but function values stay on one worker",
          *first, node);
    if (first == nullptr) first = &node;
    pinned_closure_worker_ = pinned[position];
  }
}

Arrangement Planner::alone(int32_t worker) {
  return arrange(Assignment(workload_.size(), worker), {worker}, workload_.tasks.empty());
}

Arrangement Planner::scattered(uint64_t seed) {
  std::mt19937_64 random(seed);
  const WorkerId closure_worker = random() % cluster_.workers.size();
  Assignment assignment(workload_.size());
  for (int32_t& worker : assignment) worker = random() % cluster_.workers.size();
  return arrange(std::move(assignment), everyone(), true, closure_worker);
}

Arrangement Planner::following_pins() {
  Assignment assignment = pinned_;
  int32_t last = *std::ranges::find_if(pinned_, [](int32_t id) { return id != kUnassigned; });
  for (int32_t& worker : assignment) {
    if (worker == kUnassigned) worker = last;
    last = worker;
  }
  return arrange(std::move(assignment), {}, false);
}

std::vector<Arrangement> Planner::pipelines(const Team& team, Cutter::Aim aim) {
  const bool keeps_idle = aim == Cutter::Aim::kEveryWorker || workload_.tasks.empty();
  std::vector<Arrangement> found;
  for (const Team& order : orders_to_try(team, cluster_, cutter_))
    if (std::optional<Assignment> assignment = cutter_.cut(order, aim))
      found.push_back(arrange(std::move(*assignment), order, keeps_idle));
  return found;
}

Arrangement Planner::arrange(Assignment assignment, Team team, bool keeps_idle,
                             WorkerId closure_worker) {
  std::vector<bool> is_busy(cluster_.workers.size());
  for (Workload::Position position = 0; position < workload_.size(); ++position) {
    int32_t& worker = assignment[position];
    if (pinned_[position] != kUnassigned) worker = pinned_[position];
    if (!is_busy[worker] && std::ranges::count(team, worker) == 0) team.push_back(worker);
    is_busy[worker] = true;
  }
  if (!keeps_idle) std::erase_if(team, [&](int32_t worker) { return !is_busy[worker]; });

  std::vector<WorkerId> member_of(cluster_.workers.size());
  for (WorkerId member = 0; member < std::ssize(team); ++member) member_of[team[member]] = member;
  for (Workload::Position position = 0; position < workload_.size(); ++position) {
    const Workload::Task& task = workload_.tasks[position];
    plan_.functions[task.function].workers[task.node] = member_of[assignment[position]];
  }
  plan_.closure_worker =
      pinned_closure_worker_ == kUnassigned ? closure_worker : member_of[pinned_closure_worker_];
  if (team.size() > 1) place_calls(plan_, call_graph_);

  Arrangement result{team, plan_.functions, plan_.closure_worker,
                     forecast(workload_, plan_, team, cluster_)};
  if (team.size() == 1)
    for (FunctionPlan& function : result.functions) function.control_nodes = 0;
  return result;
}

}  // namespace troupe::core
