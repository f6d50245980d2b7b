#include "placement/shortfall.hpp"

#include <algorithm>
#include <limits>
#include <set>

#include "base/error.hpp"
#include "base/quantity.hpp"
#include "placement/costs.hpp"
#include "placement/orders.hpp"

namespace troupe::core {
namespace {

double bytes_for_task(const Workload& workload, const Workload::Task& task) {
  double bytes = task.live_bytes;
  for (int32_t id : std::set(task.holdings.begin(), task.holdings.end()))
    bytes += workload.holdings[id].bytes;
  return bytes;
}

// For a node that no number of workers like these could run.
std::string largest_node_remark(const Workload& workload, const Program& program, double most) {
  const auto bytes = [&](const Workload::Task& task) { return bytes_for_task(workload, task); };
  const auto largest = std::ranges::max_element(workload.tasks, {}, bytes);
  if (largest == workload.tasks.end() || bytes(*largest) <= most) return "";
  return fmt::format("; {} alone needs {}",
                     program.functions[largest->function].nodes[largest->node],
                     quantity(bytes(*largest), "B"));
}

}  // namespace

void refuse_for_memory(Planner& planner, const Workload& workload, const Program& program,
                       const Placement& placement, double missing_when_sharded) {
  const ClusterProfile& cluster = planner.cluster();
  double extra = std::numeric_limits<double>::infinity();
  for (const Team& order : orders_to_try(planner.everyone(), cluster, planner.cutter()))
    extra = std::min(extra, planner.cutter().packing().extra_bytes_needed(order));

  // Cuts exist, but chance or function values put nodes elsewhere.
  if (extra == 0) {
    const Arrangement tried =
        placement.kind == Placement::Kind::kRandom
            ? planner.scattered(placement.seed)
            : planner.pipelines(planner.everyone(), Cutter::Aim::kEveryWorker).at(0);
    throw LimitError("the model does not fit the workers' memory in this placement: it is {} short",
                     quantity(tried.forecast.missing_bytes, "B"));
  }

  double weights = 0;
  for (const Workload::Holding& holding : workload.holdings)
    if (holding.is_weight && !holding.tasks.empty()) weights += holding.bytes;
  double usable = 0;
  double most_usable = 0;
  int32_t limited = 0;
  for (const WorkerProfile& worker : cluster.workers) {
    most_usable = std::max(most_usable, usable_bytes(worker));
    if (worker.memory_bytes == 0) continue;
    usable += usable_bytes(worker);
    ++limited;
  }
  const std::string totals =
      fmt::format("It has {} of weights, and {} {} for weights and values", quantity(weights, "B"),
                  limited > 1 ? fmt::format("the {} workers have", limited) : "the worker has",
                  quantity(usable, "B"));
  const std::string remark = largest_node_remark(workload, program, most_usable);
  // A node that is too large for a pipeline may be divided.
  if (missing_when_sharded > 0 && missing_when_sharded < extra * limited && !remark.empty())
    throw LimitError("the model does not fit the workers' memory, even sharded: it is {} short. {}",
                     quantity(missing_when_sharded, "B"), totals);
  throw LimitError("the model does not fit the workers' memory{}: it is {} short{}. {}{}",
                   placement.pins.empty() ? "" : " with these pins", quantity(extra * limited, "B"),
                   limited > 1 ? fmt::format(", {} on each worker", quantity(extra, "B")) : "",
                   totals, remark);
}

}  // namespace troupe::core
