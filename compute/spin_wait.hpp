#pragma once

#include <chrono>
#include <thread>

#include <hwy/cache_control.h>

namespace troupe::core {

// Waits a short while for `is_over` to say so, and says whether it did. A decoder's kernels are
// microseconds apart, and a thread that sleeps takes tens of them to wake.
template <class Condition>
bool spin_until(const Condition& is_over) {
  using Clock = std::chrono::steady_clock;
  // After this, any other thread that wants the core may have it.
  constexpr std::chrono::microseconds kKeepsCore(20);
  constexpr std::chrono::microseconds kLongest(300);
  constexpr int kLooksForEachClock = 16;

  if (is_over()) return true;
  const Clock::time_point start = Clock::now();
  for (Clock::duration waited{}; waited < kLongest; waited = Clock::now() - start) {
    if (waited > kKeepsCore) std::this_thread::yield();
    for (int look = 0; look < kLooksForEachClock; ++look) {
      hwy::Pause();
      if (is_over()) return true;
    }
  }
  return false;
}

}  // namespace troupe::core
