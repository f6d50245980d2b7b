#pragma once

#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>
#include <optional>

#include "codec/message.hpp"

namespace troupe::core {

// Workers' answers to the launcher's questions, for the thread that asked.
class Replies {
 public:
  void add(WorkerId from, message::Body body) {
    const std::scoped_lock lock(mutex_);
    unread_[from].push_back(std::move(body));
    changed_.notify_all();
  }

  // Ends every wait, now and later. The first reason stands.
  void break_off(const Error& error) {
    const std::scoped_lock lock(mutex_);
    if (!broken_) broken_ = error;
    changed_.notify_all();
  }

  void throw_if_broken() {
    const std::scoped_lock lock(mutex_);
    if (broken_) throw Error(*broken_);
  }

  template <class Answer>
  Answer await(WorkerId from) {
    std::unique_lock lock(mutex_);
    std::deque<message::Body>& unread = unread_[from];
    changed_.wait(lock, [&] { return broken_ || !unread.empty(); });
    if (broken_) throw Error(*broken_);
    message::Body body = std::move(unread.front());
    unread.pop_front();
    if (auto* answer = std::get_if<Answer>(&body)) return std::move(*answer);
    throw ClusterError("a worker answered out of turn");
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::map<WorkerId, std::deque<message::Body>> unread_;
  std::optional<Error> broken_;
};

}  // namespace troupe::core
