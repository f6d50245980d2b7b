#include "placement/page_rooms.hpp"

#include <set>

#include "placement/costs.hpp"

namespace troupe::core {

std::vector<PageRoom> page_rooms(const Plan& plan, const Estimator& estimator,
                                 std::span<const WorkerProfile> workers) {
  const Function& step = plan.program.functions[Program::kEntry];
  std::vector<PageRoom> rooms(workers.size());
  std::set<std::pair<WorkerId, const Weight*>> weights;
  for (size_t position = 0; position < step.nodes.size(); ++position) {
    const Node& node = step.nodes[position];
    const WorkerId worker = plan.functions[Program::kEntry].workers[position];
    for (const VariableId id : node.inputs)
      if (step.is_constant(id)) weights.emplace(worker, step.variables[id].weight.get());
    if (const double bytes = estimator.page_bytes(step, node); bytes > 0) {
      std::vector<double>& by_pool = rooms[worker].page_bytes;
      const size_t pool = node.operation.integer("pool", 0);
      by_pool.resize(std::max(by_pool.size(), pool + 1));
      by_pool[pool] += bytes;
    }
  }

  for (size_t worker = 0; worker < workers.size(); ++worker)
    rooms[worker].bytes = usable_bytes(workers[worker]);
  for (const auto& [worker, weight] : weights) rooms[worker].bytes -= weight->byte_size();
  return rooms;
}

}  // namespace troupe::core
