#pragma once

#include <variant>

#include "generation/exported/length_regimes.hpp"
#include "graph/step_form.hpp"
#include "launcher/launch_options.hpp"

namespace troupe::core {

// A decoder as it was loaded: exported with its KV cache as inputs, or built as a step.
using DecoderModel = std::variant<const Program*, const StepDecoder*>;

struct GenerationSettings {
  int64_t max_context = 0;                    // 0 for the model's own, as far as memory allows
  int64_t streams = 0;                        // 0 for what suits the engine
  std::optional<int64_t> configured_context;  // the longest that the model's files allow
  std::optional<ElementType> page_type;
  bool speculates = true;
};

// The program that generates with a decoder, and what to place it for.
struct GenerationPlan {
  struct InSteps {
    std::vector<PoolKind> pools;
    std::vector<int64_t> regime_starts;
    ElementType page_type;
  };
  struct AsLoop {
    std::string reason;
    std::shared_ptr<const LengthRegimes> regimes;
  };
  struct Size {
    int64_t context;
    int64_t streams;
  };

  // Prefers steps. Of `options`, only what says how to analyse counts.
  static GenerationPlan of(DecoderModel model, const GenerationSettings& settings,
                           const LaunchOptions& options);

  // With the shapes of each size.
  LaunchOptions planned_for(LaunchOptions options) const;
  // Says which engine it got, and why.
  std::string description() const;

  std::shared_ptr<const Program> program;
  std::variant<InSteps, AsLoop> engine;
  std::optional<int64_t> vocabulary;
  std::optional<int64_t> longest_context;  // the model's own, unless it is more than max_context
  std::vector<Size> sizes;                 // to try in turn, until one fits the workers' memory
};

}  // namespace troupe::core
