#include "launcher/in_process_alternative.hpp"

#include <algorithm>

#include "base/memory.hpp"
#include "base/quantity.hpp"
#include "compute/parallel.hpp"
#include "launcher/described_cluster.hpp"
#include "launcher/launcher.hpp"
#include "placement/loopback.hpp"

namespace troupe::core {
namespace {

// Whoever asks for workers accepts a small price for them: so many bytes, or so much of the time.
constexpr double kBytesAlwaysMoved = 1 << 20;
constexpr double kShareOfTimeAlwaysSpent = 0.1;

bool may_do_without_workers(const LaunchOptions& options) {
  const Placement& placement = options.placement;
  return options.worker_count() > 1 && placement.kind == Placement::Kind::kAuto &&
         placement.goal == Placement::Goal::kLatency && placement.pins.empty() &&
         !options.tenancy.workers && !options.sends_only_tokens;
}

double output_bytes(const Program& program, const Estimator& estimator) {
  const Function& entry = program.functions[Program::kEntry];
  double bytes = 0;
  for (const VariableId result : entry.results) bytes += estimator.bytes(entry.fact(result));
  return bytes;
}

// The most that the workers could do for a request.
struct BestOfWorkers {
  double speed_up = 1;  // local ones have no cores that this process lacks
  double bytes_per_second = kLoopback.bytes_per_second;
};

BestOfWorkers best_of(const ClusterProfile& cluster, const WorkerProfile& here) {
  BestOfWorkers best = {.speed_up = 0, .bytes_per_second = 0};
  for (const WorkerProfile& worker : cluster.workers)
    best.speed_up += std::max(worker.operations_per_second / here.operations_per_second,
                              worker.memory_bytes_per_second / here.memory_bytes_per_second);
  for (const LinkProfile& link : cluster.launcher_links)
    best.bytes_per_second = std::max(best.bytes_per_second, link.bytes_per_second);
  return best;
}

}  // namespace

InProcessAlternative::InProcessAlternative(std::shared_ptr<const Program> imported,
                                           const Program& analysed, const LaunchOptions& options,
                                           WorkerPool& pool)
    : imported_(std::move(imported)), options_(options), pool_(pool) {
  if (may_do_without_workers(options)) analysed_ = analysed;
}

InProcessAlternative::~InProcessAlternative() = default;

Launcher* InProcessAlternative::chosen_for(const NamedValues& inputs) {
  if (!analysed_ || chosen_ != nullptr) return chosen_;
  double input_bytes = 0;
  for (const auto& [name, value] : inputs)
    if (value.is_tensor()) input_bytes += value.tensor().byte_size();
  const auto is_weighed = [&] { return input_bytes <= 2 * weighed_bytes_; };
  if (is_weighed()) return chosen_;

  const std::scoped_lock lock(mutex_);
  if (chosen_ != nullptr || is_weighed()) return chosen_;
  const BoundInputs bound = bind_inputs(imported_->inputs, inputs, {});
  const Estimator estimator(*analysed_, shapes_of(imported_->inputs, bound));
  const double moved_bytes = input_bytes + output_bytes(*analysed_, estimator);
  if (moved_bytes > kBytesAlwaysMoved && is_quicker_here(estimator, moved_bytes)) {
    launcher_ = std::make_unique<Launcher>(imported_, without_workers());
    chosen_ = launcher_.get();
    options_.on_warning(
        fmt::format("running in this process: a request's {} would take longer to move than the "
                    "workers save; the placement pipeline uses them all the same",
                    quantity(moved_bytes, "B")));
  }
  weighed_bytes_ = input_bytes;
  return chosen_;
}

bool InProcessAlternative::is_quicker_here(const Estimator& estimator, double moved_bytes) const {
  ClusterProfile here = described_cluster(without_workers());
  // The rest is for larger requests, and for what else the caller keeps.
  here.workers[0].memory_bytes = (memory_limit() - live_bytes()) / 2;
  const std::optional<Layout> layout = partition_if_it_fits(*analysed_, estimator, here, {});
  if (!layout) return false;
  const double seconds = layout->latency_seconds;

  BestOfWorkers best;
  if (options_.local_workers == 0) {
    const ClusterProfile cluster = pool_.survey(true).profile.completed();
    if (cluster.workers.empty()) return false;
    best = best_of(cluster, here.workers[0]);
  }
  const double with_workers = seconds / best.speed_up + moved_bytes / best.bytes_per_second;
  return with_workers > seconds * (1 + kShareOfTimeAlwaysSpent);
}

LaunchOptions InProcessAlternative::without_workers() const {
  const int threads = options_.threads * std::max(options_.local_workers, 1);
  return {.threads = std::min(threads, available_threads()),
          .rewrites = options_.rewrites,
          .weights = options_.weights,
          .cache = options_.cache,
          .trace = options_.trace,
          .seed = options_.seed};
}

}  // namespace troupe::core
