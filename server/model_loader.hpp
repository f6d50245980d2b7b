#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "server/http/deadline.hpp"

namespace troupe::server {

// Keeps a model placed, from a thread of its own, and knows whether it is. Placing may take minutes
// and cannot be interrupted, so neither requests nor health checks do it.
class ModelLoader {
 public:
  // `place` is called again and again. It returns at once while the model is placed, and throws
  // while it cannot be.
  ModelLoader(std::function<void()> place, bool has_remote_workers)
      : place_(std::move(place)), has_remote_workers_(has_remote_workers) {}

  // Only the first call counts.
  void start();
  // Starts, waits while the model is being placed, and throws unless it then is.
  void await(const Deadline& deadline);

  // Why the model is not placed; nothing if it is.
  std::optional<std::string> obstacle();
  // The first attempt has failed in a way that no worker's arrival would mend.
  bool has_given_up();
  // False if it is stuck in an attempt, for which the destructor would wait.
  bool stop();

 private:
  void keep(const std::stop_token& stop);
  void note(std::optional<std::string> failure);

  const std::function<void()> place_;
  const bool has_remote_workers_;

  std::mutex mutex_;
  std::condition_variable_any changed_;
  bool is_placing_ = false;
  bool was_ever_placed_ = false;
  bool has_given_up_ = false;
  std::optional<std::string> failure_;  // of the last attempt
  std::jthread thread_;
};

// A Session or a Generator, which a loader makes when it is started, and keeps placed.
template <class Runner>
class Placed {
 public:
  Placed(std::function<Runner()> make, bool has_remote_workers)
      : loader_(
            [this, make = std::move(make)] {
              if (!is_made_) runner_.emplace(make());
              is_made_ = true;
              runner_->prepare();
            },
            has_remote_workers) {}

  ModelLoader& loader() { return loader_; }
  Report report() const { return is_made_ ? runner_->report() : Report(); }

  const Runner& await(const Deadline& deadline) {
    loader_.await(deadline);
    return *runner_;
  }

 private:
  std::optional<Runner> runner_;
  std::atomic<bool> is_made_ = false;
  ModelLoader loader_;
};

}  // namespace troupe::server
