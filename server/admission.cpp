#include "server/admission.hpp"

namespace troupe::server {

void Admission::expect_a_place() const {
  if (load_.places == most_places_)
    throw Refusal(Status::kUnavailable, "the queue is full; try again later");
}

Admission::Ticket::Ticket(Admission& admission) : admission_(admission) {
  const std::scoped_lock lock(admission.mutex_);
  if (admission.load_.is_closed) throw Refusal(Status::kUnavailable, "the server is shutting down");
  admission.expect_a_place();
  ++admission.load_.tickets;
}

Admission::Ticket::~Ticket() {
  const std::scoped_lock lock(admission_.mutex_);
  --admission_.load_.tickets;
}

Admission::Place::Place(Admission& admission) : admission_(admission) {
  const std::scoped_lock lock(admission.mutex_);
  admission.expect_a_place();
  ++admission.load_.places;
}

Admission::Place::~Place() {
  const std::scoped_lock lock(admission_.mutex_);
  --admission_.load_.places;
}

Admission::Turn::Turn(Admission& admission, const Deadline& deadline) : admission_(admission) {
  std::unique_lock lock(admission.mutex_);
  if (admission.load_.turns < admission.most_turns_) {
    ++admission.load_.turns;
    return;
  }
  const auto entry = admission.waiting_.insert(admission.waiting_.end(), this);
  if (granted_.wait_until(lock, deadline.client_gone, deadline.time(), [&] { return is_granted_; }))
    return;
  admission.waiting_.erase(entry);
  throw deadline.refusal();
}

// The turn is handed on, so a newcomer cannot take it first.
Admission::Turn::~Turn() {
  const std::scoped_lock lock(admission_.mutex_);
  if (admission_.waiting_.empty()) {
    --admission_.load_.turns;
    return;
  }
  Turn& next = *admission_.waiting_.front();
  admission_.waiting_.pop_front();
  next.is_granted_ = true;
  next.granted_.notify_one();
}

Admission::Load Admission::load() {
  const std::scoped_lock lock(mutex_);
  return load_;
}

void Admission::close() {
  const std::scoped_lock lock(mutex_);
  load_.is_closed = true;
}

}  // namespace troupe::server
