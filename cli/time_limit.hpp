#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <thread>

namespace troupe::cli {

// A command's --timeout, counted from when this is made.
class TimeLimit {
 public:
  using Seconds = std::chrono::duration<double>;

  explicit TimeLimit(std::optional<double> seconds) : limit_(seconds) {}

  std::optional<Seconds> time_left() const;

  // Loading and deploying cannot be asked to stop. So if `work` has not ended soon after the time
  // is up, another thread calls `last_words` and ends the process. Workers notice that it has gone.
  template <class Work>
  auto guard(const Work& work, const std::function<void()>& last_words = {}) const {
    const std::jthread watcher = watch(last_words);
    return work();
  }

 private:
  Seconds elapsed() const { return std::chrono::steady_clock::now() - start_; }
  std::jthread watch(const std::function<void()>& last_words) const;

  std::optional<Seconds> limit_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace troupe::cli
