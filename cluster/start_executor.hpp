#pragma once

#include <memory>
#include <string>

#include "actors/executor.hpp"
#include "base/worker_report.hpp"
#include "cluster/weight_store.hpp"

// What a worker does for a plan, whether it is a process of its own or the launcher's.
namespace troupe::core {

// Derives and maps the weights, compiles the stages and starts the actors.
std::shared_ptr<Executor> start_executor(ActorSystem& actor_system, WeightStore& store,
                                         std::shared_ptr<const Plan> plan, WorkerId worker,
                                         const std::shared_ptr<Peers>& peers, std::string name);

void add_to_report(WorkerReport& report, const Executor* executor);
void set_process_figures(WorkerReport& report, ActorSystem& actor_system, int64_t memory_bytes);

}  // namespace troupe::core
