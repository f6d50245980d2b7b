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

Admission::Load Admission::load() {
  const std::scoped_lock lock(mutex_);
  return load_;
}

void Admission::close() {
  const std::scoped_lock lock(mutex_);
  load_.is_closed = true;
}

}  // namespace troupe::server
