#pragma once

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>
#include <vector>

#include "generation/length_regimes.hpp"
#include "generation/token_loop.hpp"
#include "launcher/launcher.hpp"

namespace troupe::core {

// What placement counts memory for, and so what generations may use.
struct GenerationLimits {
  int64_t max_context;
  int64_t streams;
  std::optional<int64_t> configured_context;  // the longest that the model's folder allows
};

struct Completion {
  std::vector<int64_t> prompt;
  int64_t max_tokens;
  Sampling sampling;
  std::vector<int64_t> stop_ids;
  std::function<void(int64_t)> on_token;
};

// Runs a decoder's token loop, one request for each length regime that a generation passes through.
// Safe from many threads.
class TokenSource {
 public:
  TokenSource(const Program& model, LaunchOptions options, const GenerationLimits& limits);

  // Throws what generate() would before it starts.
  void check(const Completion& completion) const;

  // The new tokens, once a stream is free. Of `options`, only the timeout and stop count.
  std::vector<int64_t> generate(const Completion& completion, RequestOptions options = {});

  // The model's own, unless that is more than max_context.
  std::optional<int64_t> longest_context() const { return longest_context_; }

  void prepare() { launcher_.prepare(); }
  LaunchReport report() { return launcher_.report(); }
  std::vector<ProcessTrace> take_trace() { return launcher_.take_trace(); }

 private:
  class Stream;

  const Decoder decoder_;
  const GenerationLimits limits_;
  const std::function<void(const std::string&)> on_warning_;
  const LengthRegimes regimes_;
  const std::optional<int64_t> longest_context_;
  Launcher launcher_;

  std::mutex mutex_;
  std::condition_variable_any stream_freed_;
  int64_t busy_streams_ = 0;
};

}  // namespace troupe::core
