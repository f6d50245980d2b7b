#pragma once

#include <condition_variable>
#include <mutex>

#include "generation/engine.hpp"
#include "generation/generation_plan.hpp"

namespace troupe::core {

// Runs a decoder's token loop: one request for each length regime that a generation passes through.
class LoopEngine final : public Engine {
 public:
  LoopEngine(const GenerationPlan& plan, const LaunchOptions& options);

  int64_t context() const override { return size_.context; }
  void check(const Completion& completion) const override;
  std::vector<int64_t> generate(const Completion& completion, int64_t end,
                                RequestOptions options) override;
  Launcher& launcher() override { return launcher_; }

 private:
  class Stream;

  const GenerationPlan::AsLoop loop_;
  Launcher launcher_;
  const GenerationPlan::Size size_;

  std::mutex mutex_;
  std::condition_variable_any stream_freed_;
  int64_t busy_streams_ = 0;
};

}  // namespace troupe::core
