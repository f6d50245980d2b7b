#include "server/turns.hpp"

namespace troupe::server {

Turns::Turn::Turn(Turns& turns, const Deadline& deadline) : turns_(turns) {
  std::unique_lock lock(turns.mutex_);
  if (turns.taken_ < turns.most_) {
    ++turns.taken_;
    return;
  }
  const auto entry = turns.waiting_.insert(turns.waiting_.end(), this);
  if (granted_.wait_until(lock, deadline.client_gone, deadline.time(), [&] { return is_granted_; }))
    return;
  turns.waiting_.erase(entry);
  throw deadline.refusal();
}

// The turn is handed on, so a newcomer cannot take it first.
Turns::Turn::~Turn() {
  const std::scoped_lock lock(turns_.mutex_);
  if (turns_.waiting_.empty()) {
    --turns_.taken_;
    return;
  }
  Turn& next = *turns_.waiting_.front();
  turns_.waiting_.pop_front();
  next.is_granted_ = true;
  next.granted_.notify_one();
}

int Turns::taken() {
  const std::scoped_lock lock(mutex_);
  return taken_;
}

}  // namespace troupe::server
