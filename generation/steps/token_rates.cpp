#include "generation/steps/token_rates.hpp"

#include <algorithm>
#include <map>

#include "base/rounding.hpp"
#include "generation/steps/row_budget.hpp"
#include "placement/page_rooms.hpp"
#include "placement/prediction.hpp"

namespace troupe::core {
namespace {

// Times the steps that the scheduler would make.
class StepTimer {
 public:
  explicit StepTimer(InputShapes shapes) : shapes_(std::move(shapes)) {}

  // Until each stream has another token.
  double round_seconds(int64_t streams, const Layout::Replica& replica,
                       const ClusterProfile& cluster) {
    const int64_t rows = divide_up(streams, stages_of(replica));
    const Forecast step = predictor_for(replica, rows, rows).forecast_of(replica, cluster);
    return std::max(step.latency, step.period * divide_up(streams, rows));
  }

  // Its chunks follow each other through the stages, and only the last needs logits.
  double prompt_seconds(int64_t tokens, const Layout::Replica& replica,
                        const ClusterProfile& cluster) {
    const int64_t stages = stages_of(replica);
    const int64_t rows = rows_for_prompts(tokens, 0, stages);
    const Forecast chunk = predictor_for(replica, rows, 0).forecast_of(replica, cluster);
    const Forecast last = predictor_for(replica, rows, 1).forecast_of(replica, cluster);
    const double earlier_chunks = static_cast<double>(tokens - rows) / rows;
    return earlier_chunks * std::max(chunk.period, chunk.latency / stages) + last.latency;
  }

 private:
  Predictor& predictor_for(const Layout::Replica& replica, int64_t rows, int64_t kept_rows) {
    shapes_["tokens"] = {rows};
    shapes_["kept_rows"] = {kept_rows};
    return predictors_.try_emplace({rows, kept_rows}, Estimator(replica.plan->program, shapes_))
        .first->second;
  }

  InputShapes shapes_;
  std::map<std::pair<int64_t, int64_t>, Predictor> predictors_;
};

}  // namespace

TokenRates TokenRates::of(const Layout& layout, const ClusterProfile& cluster,
                          const InputShapes& shapes) {
  StepTimer timer(shapes);
  const Layout::Replica& quickest = layout.replicas.front();
  TokenRates rates = {
      .one_stream = 1 / timer.round_seconds(1, quickest, cluster),
      .prompt = kPromptTokens / timer.prompt_seconds(kPromptTokens, quickest,
                                                     cluster.while_busy(quickest.members))};

  const auto used =
      std::span(layout.replicas).first(std::min(std::ssize(layout.replicas), kStreams));
  const ClusterProfile under_load = cluster.while_busy(members_of(used));
  int64_t waiting = kStreams;
  for (int64_t index = 0; index < std::ssize(used); ++index) {
    const int64_t streams = divide_up(waiting, std::ssize(used) - index);
    rates.several_streams += streams / timer.round_seconds(streams, used[index], under_load);
    waiting -= streams;
  }
  return rates;
}

}  // namespace troupe::core
