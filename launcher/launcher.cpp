#include "launcher/launcher.hpp"

#include <fmt/format.h>

#include "analysis/diagnose.hpp"
#include "cluster/weight_store.hpp"

namespace troupe::core {
namespace {

Analysis analyse_to_run(const Program& imported, const AnalysisOptions& options) {
  expect_supported_operators(imported);
  return analyse(imported, options);
}

InputShapes shapes_of(std::span<const Port> ports, const BoundInputs& inputs) {
  InputShapes shapes;
  for (size_t i = 0; i < ports.size(); ++i)
    if (const Tensor& tensor = inputs.values[i].tensor()) shapes[ports[i].name] = tensor.shape();
  return shapes;
}

}  // namespace

int32_t LaunchOptions::worker_count() const {
  if (local_workers > 0 && !workers.empty())
    throw InputError("local workers and running workers cannot be used together");
  if (local_workers < 0 || threads < 0)
    throw InputError("a count of workers or threads is negative");
  return std::max<int32_t>({1, local_workers, static_cast<int32_t>(workers.size())});
}

Launcher::Launcher(std::shared_ptr<const Program> imported, LaunchOptions options)
    : imported_(std::move(imported)),
      options_(std::move(options)),
      undeployed_(analyse_to_run(*imported_, {.rewrites = options_.rewrites})) {
  shares_symbols_ = undeployed_->shares_symbols;
  if (!options_.on_warning) options_.on_warning = [](const std::string&) {};
  if (options_.cache.empty()) options_.cache = WeightStore::default_folder();
  for (const std::string& warning : undeployed_->warnings) options_.on_warning(warning);

  // With one worker there is nothing to decide, so no need to wait for a request's sizes.
  const bool deploys_now = options_.worker_count() == 1 || !options_.shapes.empty();
  if (options_.local_workers > 0)
    options_.workers =
        local_workers_
            .emplace(options_.program, options_.local_workers, options_.threads, options_.cache)
            .addresses();
  crew_ = options_.workers.empty() ? crew_in_process(options_.threads, options_.cache)
                                   : crew_on_bus(options_.workers, options_.cache);
  if (deploys_now) deploy(*std::exchange(undeployed_, {}), options_.shapes);
}

void Launcher::prepare(NamedValues inputs) {
  production_for(bind_inputs(imported_->inputs, std::move(inputs)));
}

std::vector<Value> Launcher::run(NamedValues inputs, const RequestOptions& options) {
  BoundInputs bound = bind_inputs(imported_->inputs, std::move(inputs));
  Production& production = production_for(bound);
  return production.requests->run(*production.deployment, std::move(bound.values), options);
}

Launcher::Production& Launcher::production_for(const BoundInputs& inputs) {
  const std::scoped_lock lock(mutex_);
  const bool shares_symbols = shares_symbols_ && inputs.keeps_promises;
  if (std::optional<Production>& ready = productions_[shares_symbols ? 1 : 0]) return *ready;

  InputShapes shapes = options_.shapes;
  shapes.merge(shapes_of(imported_->inputs, inputs));
  if (undeployed_ && shares_symbols == shares_symbols_)
    return deploy(*std::exchange(undeployed_, {}), shapes);
  return deploy(analyse(*imported_, {options_.rewrites, shares_symbols}), shapes);
}

Launcher::Production& Launcher::deploy(Analysis analysis, const InputShapes& shapes) {
  const auto workers = static_cast<int32_t>(crew_->addresses().size());
  const Estimator estimator(analysis.program, shapes);
  if (workers > 1 && !estimator.assumptions().empty())
    options_.on_warning(fmt::format("planning for {}", fmt::join(estimator.assumptions(), " ")));
  const auto plan = partition(std::move(analysis.program), estimator,
                              ClusterProfile::assumed(crew_->addresses()), options_.placement)
                        .replicas.front()
                        .plan;
  auto requests = std::make_shared<Requests>(wire(*plan));
  std::unique_ptr<Deployment> deployment = crew_->deploy(plan, requests->wiring(), requests);
  return productions_[analysis.shares_symbols ? 1 : 0].emplace(
      Production{std::move(requests), std::move(deployment), plan});
}

LaunchReport Launcher::report() {
  const std::scoped_lock lock(mutex_);
  LaunchReport report{crew_->messages_received(), crew_->addresses()};
  report.workers.resize(report.addresses.size());
  for (std::optional<Production>& production : productions_) {
    if (!production) continue;
    const std::vector<WorkerReport> parts = production->deployment->reports();
    for (size_t worker = 0; worker < parts.size(); ++worker) {
      WorkerReport& total = report.workers[worker];
      for (const auto& [name, field] : kReportFields) total.*field += parts[worker].*field;
      total.live_bytes = parts[worker].live_bytes;
      total.peak_rss_bytes = parts[worker].peak_rss_bytes;
    }
  }
  return report;
}

double Launcher::estimated_operations(NamedValues inputs) {
  const BoundInputs bound = bind_inputs(imported_->inputs, std::move(inputs));
  const Program& program = production_for(bound).plan->program;
  return estimate(program, Estimator(program, shapes_of(imported_->inputs, bound))).operations;
}

}  // namespace troupe::core
