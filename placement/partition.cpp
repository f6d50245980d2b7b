#include "placement/partition.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "placement/control.hpp"
#include "placement/divided_layout.hpp"
#include "placement/experts/expert_layers.hpp"
#include "placement/replicas.hpp"
#include "placement/shortfall.hpp"

namespace troupe::core {
namespace {

// Empty if the program does not fit.
std::vector<Arrangement> arrange_as_asked(Planner& planner, const Placement& placement) {
  if (placement.kind == Placement::Kind::kAuto) return choose_replicas(planner, placement.goal);
  std::optional<Arrangement> only =
      best_of(placement.kind == Placement::Kind::kRandom
                  ? std::vector{planner.scattered(placement.seed)}
                  : planner.pipelines(planner.everyone(), Cutter::Aim::kEveryWorker),
              Placement::Goal::kThroughput);
  if (!only) return {};
  return {std::move(*only)};
}

Layout layout_of(Program program, const std::vector<Arrangement>& arrangements,
                 const ClusterProfile& cluster) {
  Layout layout{.latency_seconds = arrangements.front().forecast.latency,
                .requests_per_second = requests_per_second(arrangements, cluster)};
  // Replicas that are cut alike share a plan.
  std::vector<std::shared_ptr<Plan>> plans;
  for (const auto& [team, functions, closure_worker, forecast] : arrangements) {
    Plan plan{{}, functions, static_cast<int32_t>(team.size()), closure_worker};
    auto same = std::ranges::find_if(plans, [&](const std::shared_ptr<Plan>& other) {
      return other->worker_count == plan.worker_count && other->functions == plan.functions &&
             other->closure_worker == plan.closure_worker;
    });
    if (same == plans.end()) same = plans.insert(same, std::make_shared<Plan>(std::move(plan)));
    layout.replicas.push_back({*same, team, forecast.latency, 1 / forecast.period, forecast.loads});
  }
  for (size_t i = 1; i < plans.size(); ++i) plans[i]->program = program;
  plans.front()->program = std::move(program);
  return layout;
}

bool leaves_nothing_to_decide(const ClusterProfile& cluster, const Placement& placement) {
  return cluster.addresses.size() == 1 && placement.pins.empty() &&
         std::ranges::all_of(cluster.workers, [](const WorkerProfile& worker) {
           return worker.operations_per_second == 0 && worker.memory_bytes == 0;
         });
}

void expect_possible(const Program& program, const Placement& placement) {
  if (placement.kind == Placement::Kind::kTensor && !placement.pins.empty())
    throw InputError("nodes cannot be pinned in the placement tensor, which divides them");
  if (placement.kind != Placement::Kind::kExperts) return;
  if (!placement.pins.empty())
    throw InputError("nodes cannot be pinned in the placement experts, which divides them");
  if (find_expert_layers(program).empty())
    throw InputError(
        "the placement experts is for a checkpoint with experts, and this model has none");
}

Layout best_layout(Plan plan, const Estimator& estimator, const ClusterProfile& cluster,
                   const Placement& placement, const Program* imported) {
  const ClusterProfile completed = cluster.completed();
  const CallGraph call_graph(plan.program);
  if (cluster.addresses.size() > 1) hoist_control(plan, call_graph);
  Workload workload = workload_of(plan.program, call_graph, estimator);
  const Assignment pinned =
      resolve_pins(placement.pins, workload, plan.program, imported, completed);

  for (bool is_last_try = false;; is_last_try = true) {
    // Sizes that were only assumed, and branches that may never run, are no reason to refuse.
    const auto relax = [&](Workload& needs) {
      if (!is_last_try) return;
      const bool assumes_sizes = !estimator.assumptions().empty();
      if (assumes_sizes || plan.functions.size() > 1) needs.forget_passing_values();
      if (assumes_sizes) needs.forget_held_values();
    };
    relax(workload);
    Planner planner(plan, call_graph, workload, pinned, completed);
    const std::vector<Arrangement> arrangements = arrange_as_asked(planner, placement);
    const Arrangement* rival = arrangements.empty() ? nullptr : &arrangements.front();
    Divided divided = divided_layout({plan, workload, estimator, relax}, cluster, placement, rival);
    if (divided.layout) return std::move(*divided.layout);
    if (!arrangements.empty()) return layout_of(std::move(plan.program), arrangements, completed);
    if (is_last_try)
      refuse_for_memory(planner, workload, plan.program, placement, divided.missing_bytes);
  }
}

}  // namespace

Layout partition(Program program, const Estimator& estimator, const ClusterProfile& cluster,
                 const Placement& placement, const Program* imported) {
  if (cluster.addresses.empty()) throw ClusterError("there is no worker to place the model on");
  expect_possible(program, placement);
  Plan plan = plan_for_one_worker(std::move(program));
  Layout layout = leaves_nothing_to_decide(cluster, placement)
                      ? Layout{{{std::make_shared<const Plan>(std::move(plan)), {0}}}}
                      : best_layout(std::move(plan), estimator, cluster, placement, imported);
  layout.addresses = cluster.addresses;
  return layout;
}

std::optional<Layout> partition_if_it_fits(const Program& program, const Estimator& estimator,
                                           const ClusterProfile& cluster,
                                           const Placement& placement) {
  try {
    return partition(program, estimator, cluster, placement);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kLimit) throw;
    return std::nullopt;
  }
}

}  // namespace troupe::core
