#include "cluster/start_executor.hpp"

#include <ctime>

namespace troupe::core {

std::shared_ptr<Executor> start_executor(ActorSystem& actor_system, WeightStore& store,
                                         std::shared_ptr<const Plan> plan, WorkerId worker,
                                         const std::shared_ptr<Peers>& peers, std::string name) {
  const TraceSpan span(peers->recorder().if_on(), {TraceEvent::Kind::kSetUp, "load"});
  auto worker_program = std::make_unique<const WorkerProgram>(
      std::move(plan), worker, [&](std::span<const std::shared_ptr<const Weight>> weights) {
        std::vector<Tensor> tensors;
        actor_system.pool().execute([&] { tensors = store.resolve(weights); });
        return tensors;
      });
  return Executor::start(actor_system, std::move(worker_program), peers, std::move(name));
}

void add_to_report(WorkerReport& report, const Executor* executor) {
  if (executor == nullptr) return;
  const Executor::Counts counts = executor->counts();
  report.kernels_run += counts.kernels_run;
  report.inference_calls += counts.inference_calls;
  report.weight_bytes += counts.weight_bytes;
  report.pending_activations += counts.pending_activations;
}

void set_process_figures(WorkerReport& report, ActorSystem& actor_system, int64_t memory_bytes) {
  static_assert(CLOCKS_PER_SEC == 1'000'000);
  report.live_bytes = live_bytes();
  report.rss_bytes = resident_bytes();
  report.peak_rss_bytes = peak_resident_bytes();
  report.memory_bytes = memory_bytes;
  report.threads = actor_system.pool().size();
  report.cpu_microseconds = std::clock();
}

}  // namespace troupe::core
