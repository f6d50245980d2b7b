#include <chrono>

#include "analysis/diagnose.hpp"
#include "api/bridge.hpp"
#include "launcher/planning.hpp"
#include "placement/prediction.hpp"
#include "views/plan_json.hpp"
#include "views/plan_views.hpp"

namespace troupe {
namespace core {
namespace {

Json description(const Program& imported, const LaunchOptions& options) {
  expect_supported_operators(imported);
  Analysis analysis = analyse(imported, {.rewrites = options.rewrites, .weights = options.weights});
  const Estimator estimator(analysis.program, options.shapes);
  const ClusterProfile known = options.described();
  const auto start = std::chrono::steady_clock::now();
  Layout planned = plan_layout(std::move(analysis.program), imported, estimator, known, options);
  const std::chrono::duration<double> planning = std::chrono::steady_clock::now() - start;
  const ClusterProfile cluster = known.completed();
  const Layout layout = predicted_on(cluster, std::move(planned), estimator);

  ClusterProfile shown = cluster;
  const ClusterProfile shares = steadied(known, options);
  for (size_t index = 0; index < shown.workers.size(); ++index) {
    shown.workers[index].memory_bytes = shares.workers[index].memory_bytes;
    if (options.workers.empty()) shown.addresses[index].clear();
  }
  Json json = {{"assumed_shapes", estimator.assumptions()},
               {"assumed_speeds", known.workers != cluster.workers},
               {"warnings", analysis.warnings},
               {"rewrites", analysis.rewrites},
               {"planning_seconds", planning.count()}};
  json.update(plan_json(layout, shown, estimator));
  return json;
}

}  // namespace
}  // namespace core

std::string describe_plan(const Model& model, const SessionOptions& options, Format format) {
  return core::guarded([&] {
    const core::Json json =
        core::description(core::Access::inner(model)->program, core::inner(options));
    if (format == Format::kDot) return core::plan_dot(json);
    return format == Format::kJson ? core::to_text(json) : core::plan_text(json);
  });
}

}  // namespace troupe
