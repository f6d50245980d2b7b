#include "launcher/director.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "base/sleep.hpp"
#include "launcher/placement/loopback.hpp"
#include "launcher/survey.hpp"

namespace troupe::core {
namespace {

constexpr std::chrono::seconds kRecallPeriod(1);

// Figures near the median become one, and all go to the nearest power of two.
void steady(std::vector<LinkProfile>& links, double LinkProfile::* figure) {
  constexpr double kNear = 3;
  if (links.empty()) return;
  std::vector<LinkProfile> sorted = links;
  std::ranges::sort(sorted, {}, figure);
  const double median = sorted[sorted.size() / 2].*figure;
  for (LinkProfile& link : links) {
    double& value = link.*figure;
    if (value < median * kNear && median < value * kNear) value = median;
    if (value > 0) value = std::exp2(std::round(std::log2(value)));
  }
}

}  // namespace

Director::Director(const Program& imported, Analysis analysis, const LaunchOptions& options,
                   Crew& crew)
    : imported_(imported),
      options_(options),
      crew_(crew),
      shares_symbols_(analysis.shares_symbols) {
  variants_[shares_symbols_ ? 1 : 0].undeployed = std::move(analysis);
  // Local workers never come back.
  if (options.workers.empty()) return;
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
  const Roster roster = survey();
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

// Noise in a measurement must not move a cut, since the weights would move with it. Workers measure
// themselves and each other once; what a new launcher would measure anew is made steady here.
Roster Director::survey() {
  const Placement::Kind kind = options_.placement.kind;
  const bool is_local = options_.local_workers > 0;
  Roster roster =
      crew_.survey(!is_local && options_.worker_count() > 1 && kind != Placement::Kind::kRandom);
  ClusterProfile& profile = roster.profile;
  const size_t count = profile.workers.size();
  if (is_local) {
    for (WorkerProfile& worker : profile.workers) worker.memory_bytes /= count;
    link_by_loopback(profile);
  } else if (kind == Placement::Kind::kPipeline) {
    profile.launcher_links.assign(count, {});
  } else {
    steady(profile.launcher_links, &LinkProfile::bytes_per_second);
    steady(profile.launcher_links, &LinkProfile::latency_seconds);
  }
  return roster;
}

std::shared_ptr<Production> Director::deploy(Variant& variant, const Roster& roster) {
  Analysis analysis =
      variant.undeployed
          ? *std::exchange(variant.undeployed, {})
          : analyse(imported_, {options_.rewrites, variant.shares_symbols, options_.weights});
  const Estimator estimator(analysis.program, *variant.shapes);
  if (options_.worker_count() > 1 && !estimator.assumptions().empty())
    options_.on_warning(fmt::format("planning for {}", fmt::join(estimator.assumptions(), " ")));

  // A pin by number means the same worker when others before it have gone.
  Placement placement = options_.placement;
  const std::vector<std::string> addresses = crew_.addresses();
  for (Pin& pin : placement.pins)
    for (size_t index = 0; index < addresses.size(); ++index)
      if (pin.worker == std::to_string(index)) pin.worker = addresses[index];
  return std::make_shared<Production>(
      crew_, roster,
      partition(std::move(analysis.program), estimator, roster.profile, placement, &imported_));
}

}  // namespace troupe::core
