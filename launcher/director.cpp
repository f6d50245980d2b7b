#include "launcher/director.hpp"

#include <fmt/format.h>

#include "base/sleep.hpp"
#include "launcher/planning.hpp"
#include "launcher/survey.hpp"

namespace troupe::core {
namespace {

constexpr std::chrono::seconds kRecallPeriod(1);

}  // namespace

Director::Director(const Program& imported, Analysis analysis, const LaunchOptions& options,
                   Crew& crew)
    : imported_(imported),
      options_(options),
      crew_(crew),
      shares_symbols_(analysis.shares_symbols) {
  variants_[shares_symbols_ ? 1 : 0].undeployed = std::move(analysis);
  if (options.addresses().empty()) return;
  recaller_ = std::jthread([this](const std::stop_token& stop) {
    while (sleep_unless_stopped(stop, kRecallPeriod)) recall_workers();
  });
}

std::shared_ptr<Production> Director::production_for(bool keeps_promises,
                                                     FunctionRef<InputShapes()> shapes) {
  Variant& variant = variants_[shares_symbols_ && keeps_promises ? 1 : 0];
  if (auto production = usable(variant)) return production;
  const std::scoped_lock deploying(deploying_);
  for (int attempt = 1;; ++attempt) {
    if (auto production = usable(variant)) return production;
    if (!variant.shapes) variant.shapes = shapes();
    std::optional<Error> loss = variant.production ? variant.production->broken() : std::nullopt;
    if (loss) {
      options_.on_warning(fmt::format("{}; planning again", loss->what()));
      const std::scoped_lock lock(mutex_);
      variant.production.reset();
    }
    try {
      redeploy(variant);
    } catch (const BrokenLink&) {
      throw;
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kCluster || attempt >= kMostAttempts) throw;
      options_.on_warning(fmt::format("{}; planning again", error.what()));
    }
  }
}

std::shared_ptr<Production> Director::usable(const Variant& variant) {
  const std::scoped_lock lock(mutex_);
  if (variant.refusal) throw Error(*variant.refusal);
  return variant.production && !variant.production->broken() ? variant.production : nullptr;
}

void Director::recall_workers() {
  if (!crew_.recall()) return;
  const std::scoped_lock deploying(deploying_);
  for (Variant& variant : variants_) {
    if (!variant.production && !variant.refusal) continue;
    try {
      redeploy(variant);
    } catch (const Error& error) {
      options_.on_warning(fmt::format("a worker that came back cannot be used: {}", error.what()));
      // The next request finds out how things stand.
      const std::scoped_lock lock(mutex_);
      variant.refusal.reset();
    }
  }
}

void Director::redeploy(Variant& variant) {
  const Roster roster = crew_.survey(plans_by_speed(options_));
  if (variant.production && !variant.production->broken() &&
      variant.production->roster() == roster.profile.addresses)
    return;
  std::shared_ptr<Production> production;
  std::optional<Error> refusal;
  const std::string absences = fmt::to_string(fmt::join(roster.absences, "; "));
  try {
    if (roster.profile.addresses.empty()) throw LimitError("no worker is left");
    production = deploy(variant, roster);
  } catch (const Error& error) {
    // Too little memory, or a pin to a worker that has gone.
    if (absences.empty() || error.kind() == ErrorKind::kCluster) throw;
    if (variant.production && !variant.production->broken()) return;
    refusal = ClusterError("{}; {}", absences, error.what());
  }
  const std::scoped_lock lock(mutex_);
  std::swap(variant.production, production);
  variant.refusal = std::move(refusal);
}

std::shared_ptr<Production> Director::deploy(Variant& variant, const Roster& roster) {
  Analysis analysis =
      variant.undeployed
          ? *std::exchange(variant.undeployed, {})
          : analyse(imported_, {options_.rewrites, variant.shares_symbols, options_.weights});
  const Estimator estimator(analysis.program, *variant.shapes);
  if (options_.worker_count() > 1 && !estimator.assumptions().empty())
    options_.on_warning(fmt::format("planning for {}", fmt::join(estimator.assumptions(), " ")));
  return std::make_shared<Production>(
      crew_, roster,
      plan_layout(std::move(analysis.program), imported_, estimator, roster.profile, options_));
}

}  // namespace troupe::core
