#pragma once

#include <algorithm>
#include <chrono>
#include <utility>

namespace troupe::core {

// The pauses between attempts that keep failing: each is twice the last, up to a limit.
class Backoff {
 public:
  using Pause = std::chrono::milliseconds;

  Backoff(Pause shortest, Pause longest) : shortest_(shortest), longest_(longest) {}

  // An attempt that outlasted the longest pause had worked, so the series starts again.
  Pause pause_after(std::chrono::nanoseconds attempt) {
    if (attempt > longest_) next_ = shortest_;
    return std::exchange(next_, std::min(2 * next_, longest_));
  }

 private:
  Pause shortest_;
  Pause longest_;
  Pause next_ = shortest_;
};

}  // namespace troupe::core
