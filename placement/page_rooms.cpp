#include "placement/page_rooms.hpp"

#include <set>

#include "base/rounding.hpp"
#include "compute/op_table.hpp"
#include "graph/worker_needs.hpp"
#include "placement/costs.hpp"

namespace troupe::core {

std::vector<PageRoom> page_rooms(const Plan& plan, const Estimator& estimator,
                                 std::span<const WorkerProfile> workers) {
  const Function& step = plan.program.functions[Program::kEntry];
  std::vector<PageRoom> rooms(workers.size());
  for (size_t position = 0; position < step.nodes.size(); ++position) {
    const Node& node = step.nodes[position];
    const WorkerId worker = plan.functions[Program::kEntry].workers[position];
    if (const double bytes = estimator.page_bytes(step, node); bytes > 0) {
      std::vector<double>& by_pool = rooms[worker].page_bytes;
      const size_t pool = node.operation.integer("pool", 0);
      by_pool.resize(std::max(by_pool.size(), pool + 1));
      by_pool[pool] += bytes;
    }
  }

  const Wiring wiring = wire(plan);
  for (WorkerId worker = 0; worker < std::ssize(workers); ++worker) {
    rooms[worker].bytes = usable_bytes(workers[worker]);
    for (const auto& weight : weights_of(plan, wiring, worker))
      rooms[worker].bytes -= weight->byte_size();
  }
  return rooms;
}

int64_t stages_of(const Layout::Replica& replica) {
  const std::vector<Node>& nodes = replica.plan->program.functions[Program::kEntry].nodes;
  std::set<WorkerId> keepers;
  for (size_t position = 0; position < nodes.size(); ++position)
    if (has_trait(nodes[position].operation, kKeepsState))
      keepers.insert(replica.plan->functions[Program::kEntry].workers[position]);
  return std::max<int64_t>(divide_up(std::ssize(keepers), replica.shards), 1);
}

}  // namespace troupe::core
