#include "cluster/hosting.hpp"

namespace troupe::core {

std::shared_ptr<Host> start_host(Scheduler& scheduler, WeightStore& store,
                                 std::shared_ptr<const Plan> plan, WorkerId worker,
                                 const std::shared_ptr<Peers>& peers, std::string name) {
  const TraceSpan span(peers->recorder().if_on(), {TraceEvent::Kind::kSetUp, "load"});
  auto script = std::make_unique<const Script>(
      std::move(plan), worker, [&](std::span<const std::shared_ptr<const Weight>> weights) {
        std::vector<Tensor> tensors;
        scheduler.pool().execute([&] { tensors = store.resolve(weights); });
        return tensors;
      });
  return Host::start(scheduler, std::move(script), peers, std::move(name));
}

void add_to_report(WorkerReport& report, const Host* host) {
  report.live_bytes = live_bytes();
  report.peak_rss_bytes = peak_resident_bytes();
  if (host == nullptr) return;
  const Host::Counts counts = host->counts();
  report.kernels_run += counts.kernels_run;
  report.inference_calls += counts.inference_calls;
  report.weight_bytes += counts.weight_bytes;
  report.pending_activations += counts.pending_activations;
}

}  // namespace troupe::core
