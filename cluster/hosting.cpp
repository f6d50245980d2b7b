#include "cluster/hosting.hpp"

namespace troupe::core {

std::shared_ptr<Host> start_host(Scheduler& scheduler, WeightStore& store,
                                 std::shared_ptr<const Plan> plan, WorkerId worker,
                                 std::shared_ptr<Peers> peers, std::string name) {
  auto script = std::make_unique<const Script>(
      std::move(plan), worker, [&](std::span<const std::shared_ptr<const Weight>> weights) {
        std::vector<Tensor> tensors;
        scheduler.pool().execute([&] { tensors = store.resolve(weights); });
        return tensors;
      });
  return Host::start(scheduler, std::move(script), std::move(peers), std::move(name));
}

WorkerReport report_of(const Host& host) {
  const Host::Counts counts = host.counts();
  return {.kernels_run = counts.kernels_run,
          .inference_calls = counts.inference_calls,
          .weight_bytes = counts.weight_bytes,
          .pending_activations = counts.pending_activations,
          .live_bytes = live_bytes(),
          .peak_rss_bytes = peak_resident_bytes()};
}

}  // namespace troupe::core
