#pragma once

#include "generation/engine.hpp"
#include "generation/generation_plan.hpp"

namespace troupe::core {

// Generates with a decoder, on the engine that it allows, within its context. Safe from many
// threads.
class TokenSource {
 public:
  // A draft model runs in this process.
  TokenSource(DecoderModel model, const LaunchOptions& options, const GenerationSettings& settings,
              std::optional<DecoderModel> draft = {});

  // Throws what generate() would before it starts.
  void check(const Completion& completion) const;
  // Of `options`, only the timeout and stop count.
  std::vector<int64_t> generate(const Completion& completion, RequestOptions options = {});

  int64_t context() const { return engine_->context(); }
  // The model's own, unless that is more than context().
  std::optional<int64_t> longest_context() const;
  bool runs_in_steps() const { return runs_in_steps_; }

  std::shared_ptr<ReplicaSet> prepare() { return engine_->launcher().prepare(); }
  LaunchReport report() { return engine_->report(); }
  std::vector<ProcessTrace> take_trace() { return engine_->launcher().take_trace(); }

 private:
  std::function<void(const std::string&)> on_warning_;
  std::optional<int64_t> vocabulary_;
  std::optional<int64_t> longest_context_;
  bool runs_in_steps_;
  std::unique_ptr<Engine> engine_;
};

}  // namespace troupe::core
