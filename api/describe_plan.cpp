
#include "analysis/diagnose.hpp"
#include "api/decoder_model.hpp"
#include "base/stopwatch.hpp"
#include "formats/model_folder.hpp"
#include "generation/steps/token_rates.hpp"
#include "launcher/described_cluster.hpp"
#include "launcher/planning.hpp"
#include "placement/prediction.hpp"
#include "views/plan_json.hpp"
#include "views/plan_views.hpp"

namespace troupe {
namespace core {
namespace {

struct Described {
  Json json;
  Layout layout;
  ClusterProfile cluster;
  size_t shapes_passed_over;  // of the options', because they did not fit
};

Described description(const Program& imported, const LaunchOptions& options) {
  expect_supported_operators(imported);
  Analysis analysis = analyse(imported, {.rewrites = options.rewrites, .weights = options.weights});
  const ClusterProfile known = described_cluster(options);
  const Stopwatch watch;
  auto [planned, shapes_passed_over, estimator] =
      plan_layout(analysis.program, imported, options.shapes, known, options);
  const double planning_seconds = watch.seconds();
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
               {"planning_seconds", planning_seconds}};
  json.update(plan_json(layout, shown, estimator));
  return {std::move(json), layout, cluster, shapes_passed_over};
}

Json about_engine(const GenerationPlan& plan) {
  const bool in_steps = std::holds_alternative<GenerationPlan::InSteps>(plan.engine);
  return {{"engine", in_steps ? "steps" : "loop"}, {"description", plan.description()}};
}

Json rates_json(const TokenRates& rates) {
  return {{"one_stream", rates.one_stream},
          {"several_streams", rates.several_streams},
          {"streams", TokenRates::kStreams},
          {"prompt", rates.prompt},
          {"prompt_tokens", TokenRates::kPromptTokens}};
}

Json generation_description(const Model& model, const LaunchOptions& launch,
                            const GeneratorOptions& options) {
  const GenerationPlan plan =
      GenerationPlan::of(decoder_of(model), settings_for(model, options), launch);
  const LaunchOptions sized = plan.planned_for(launch);
  auto [json, layout, cluster, size] = description(*plan.program, sized);
  json["generation"] = about_engine(plan);
  json["generation"]["context"] = plan.sizes[size].context;
  if (std::holds_alternative<GenerationPlan::InSteps>(plan.engine))
    json["generation"]["tokens_per_second"] =
        rates_json(TokenRates::of(layout, cluster, sized.shapes));
  return json;
}

// An exported decoder is shown as `troupe run` would place it.
Json model_description(const Model& model, const LaunchOptions& launch) {
  if (Access::inner(model)->step) return generation_description(model, launch, {});
  Json json = description(Access::inner(model)->program, launch).json;
  if (!Generator::accepts(model)) return json;
  try {
    json["generation"] =
        about_engine(GenerationPlan::of(decoder_of(model), settings_for(model, {}), launch));
  } catch (const Error& error) {
    json["warnings"].push_back(fmt::format("it cannot generate: {}", error.what()));
  }
  return json;
}

std::string formatted(const Json& plan, Format format) {
  if (format == Format::kDot) return plan_dot(plan);
  return format == Format::kJson ? to_text(plan) : plan_text(plan);
}

}  // namespace
}  // namespace core

std::string describe_plan(const Model& model, const SessionOptions& options, Format format) {
  return core::guarded([&] {
    return core::formatted(core::model_description(model, core::inner(options)), format);
  });
}

std::string describe_plan(const Model& model, const SessionOptions& session,
                          const GeneratorOptions& options, Format format) {
  return core::guarded([&] {
    return core::formatted(core::generation_description(model, core::inner(session), options),
                           format);
  });
}

bool is_config_alone(const std::filesystem::path& path) {
  return core::guarded([&] { return core::lone_config(path).has_value(); });
}

// Its weights are blank, so the model must not get out.
std::string describe_plan_for_config(const std::filesystem::path& path,
                                     const SessionOptions& session, const GeneratorOptions& options,
                                     Format format) {
  const Model model = core::guarded([&] {
    const std::filesystem::path config = core::lone_config(path).value_or(path);
    return core::Access::outer(core::LoadedModel(core::load_config_alone(config)),
                               std::filesystem::absolute(config));
  });
  return describe_plan(model, session, options, format);
}

}  // namespace troupe
