#include "base/sleep.hpp"

#include <condition_variable>
#include <mutex>

namespace troupe::core {

void sleep_until_stopped(const std::stop_token& stop) {
  while (sleep_unless_stopped(stop, std::chrono::hours(1))) continue;
}

bool sleep_unless_stopped(const std::stop_token& stop, std::chrono::nanoseconds time) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  return !std::condition_variable_any().wait_for(lock, stop, time,
                                                 [&] { return stop.stop_requested(); });
}

}  // namespace troupe::core
