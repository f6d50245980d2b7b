#pragma once

#include "generation/completion.hpp"
#include "launcher/launcher.hpp"

namespace troupe::core {

// One of the two ways to run a decoder: in steps, or as a loop. Safe from many threads.
class Engine {
 public:
  virtual ~Engine() = default;

  // The most tokens that a sequence may have.
  virtual int64_t context() const = 0;
  // Throws for what this engine cannot do.
  virtual void check(const Completion&) const {}
  // Until a stop id, or until the sequence has `end` tokens. Of `options`, only the timeout and
  // stop count.
  virtual std::vector<int64_t> generate(const Completion& completion, int64_t end,
                                        RequestOptions options) = 0;

  virtual Launcher& launcher() = 0;
  virtual LaunchReport report() { return launcher().report(); }
};

}  // namespace troupe::core
