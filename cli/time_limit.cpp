#include "cli/time_limit.hpp"

#include <algorithm>
#include <condition_variable>
#include <cstdlib>
#include <mutex>

#include <fmt/core.h>

namespace troupe::cli {

std::optional<TimeLimit::Seconds> TimeLimit::time_left() const {
  if (!limit_) return std::nullopt;
  return std::max<Seconds>(*limit_ - (std::chrono::steady_clock::now() - start_), Seconds(0));
}

std::jthread TimeLimit::watch(const std::function<void()>& last_words) const {
  // A longer wait would overflow the clock.
  constexpr Seconds kForever = std::chrono::years(100);
  if (!limit_ || *limit_ > kForever) return {};
  return std::jthread([this, &last_words](const std::stop_token& stop) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any timer;
    if (timer.wait_for(lock, stop, *time_left(), [&] { return stop.stop_requested(); })) return;
    try {
      if (last_words) last_words();
    } catch (const std::exception& error) {
      fmt::print(stderr, "warning: {}\n", error.what());
    }
    fmt::print(stderr, "error: the request timed out after {} s, before the model was ready\n",
               limit_->count());
    std::_Exit(EXIT_FAILURE);
  });
}

}  // namespace troupe::cli
