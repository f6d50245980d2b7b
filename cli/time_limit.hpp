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

  // Loading cannot be asked to stop. So if the time runs out during `load`, another thread calls
  // `last_words` and ends the process. Workers notice that their launcher has gone.
  template <class Load>
  auto guard(const Load& load, const std::function<void()>& last_words = {}) const {
    const std::jthread watcher = watch(last_words);
    return load();
  }

 private:
  std::jthread watch(const std::function<void()>& last_words) const;

  std::optional<Seconds> limit_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace troupe::cli
