#include "actors/executor.hpp"

namespace troupe::core {

Executor::Executor(ActorSystem& actor_system, std::unique_ptr<const WorkerProgram> worker_program,
                   std::shared_ptr<Peers> peers, std::string name)
    : actor_system_(actor_system),
      threads_(actor_system.pool().size()),
      worker_program_(std::move(worker_program)),
      peers_(std::move(peers)),
      name_(std::move(name)),
      actors_(worker_program_->wiring().units.size()),
      mailboxes_(actors_.size()) {}

std::shared_ptr<Executor> Executor::start(ActorSystem& actor_system,
                                          std::unique_ptr<const WorkerProgram> worker_program,
                                          std::shared_ptr<Peers> peers, std::string name) {
  auto executor = std::make_shared<Executor>(actor_system, std::move(worker_program),
                                             std::move(peers), std::move(name));
  for (UnitId id = 0; id < std::ssize(executor->actors_); ++id)
    if (executor->worker_program_->wiring().worker_of(id) == executor->worker_program_->worker())
      executor->spawn(id);
  return executor;
}

// The executor owns its actors, so they hold it only while they handle a message.
void Executor::spawn(UnitId id) {
  actors_[id] = make_actor(*worker_program_, id);
  const auto with_actor = [this, id, weak = weak_from_this()](const auto& body) {
    const std::shared_ptr<Outbox> alive = weak.lock();
    if (!alive) return;
    Actor& actor = *actors_[id];
    const size_t before = actor.pending();
    body(actor);
    if (actor.pending() != before) pending_ += static_cast<int64_t>(actor.pending() - before);
  };
  mailboxes_[id] =
      actor_system_.spawn({[this, with_actor](Packet packet) {
                             with_actor([&](Actor& actor) { handle(actor, std::move(packet)); });
                           },
                           [with_actor](const LiveRequests& requests) {
                             with_actor([&](Actor& actor) { actor.purge(requests); });
                           }});
}

void Executor::handle(Actor& actor, Packet packet) {
  const RequestId request = packet.tag.request;
  if (is_over(request)) return;
  try {
    actor.on(std::move(packet), *this);
  } catch (const std::exception& error) {
    // CAF would end the actor, and every other request with it.
    fail(request, ClusterError("a message could not be handled: {}", error.what()));
  }
}

void Executor::deliver(std::vector<Packet> packets, double allowance) {
  actor_system_.take_turn(
      [&] {
        for (Packet& packet : packets) {
          const UnitId unit = packet.to.unit;
          if (unit >= 0 && unit < std::ssize(mailboxes_) && mailboxes_[unit])
            mailboxes_[unit]->post(std::move(packet));
          else
            fail(packet.tag.request, ClusterError("a message is for an actor that is not here"));
        }
      },
      allowance);
}

void Executor::send(Packet packet) {
  const WorkerId to = worker_program_->wiring().worker_of(packet.to.unit);
  if (to == worker_program_->worker()) return mailboxes_[packet.to.unit]->post(std::move(packet));
  actor_system_.batch({this, to}, std::move(packet), [&]() -> ActorSystem::Flush {
    return [this, to, alive = shared_from_this()](std::vector<Packet> packets) {
      flush(to, std::move(packets));
    };
  });
}

void Executor::flush(WorkerId to, std::vector<Packet> packets) {
  std::vector<RequestId> requests;
  for (const Packet& packet : packets)
    if (requests.empty() || requests.back() != packet.tag.request)
      requests.push_back(packet.tag.request);
  try {
    peers_->send(to, std::move(packets));
  } catch (const Error& error) {
    for (RequestId request : requests) fail(request, error);
  }
}

void Executor::fail(RequestId request, const Error& error) {
  if (is_over(request)) return;
  peers_->recorder().add_failure(error.what(), request);
  peers_->fail(request, Error(error.kind(), fmt::format("{}, on worker {}", error.what(), name_)));
}

void Executor::emit(RequestId request, int64_t index, Value value, std::function<void()> taken) {
  {
    const std::scoped_lock lock(mutex_);
    if (requests_.is_over(request)) return;
    untaken_.emplace(std::pair(request, index), std::move(taken));
  }
  peers_->emit(request, index, std::move(value));
}

void Executor::taken(RequestId request, int64_t index) {
  std::unique_lock lock(mutex_);
  const auto waiting = untaken_.extract({request, index});
  lock.unlock();
  if (waiting) actor_system_.take_turn(waiting.mapped());
}

void Executor::purge(LiveRequests requests) {
  std::shared_ptr<const LiveRequests> merged;
  {
    const std::scoped_lock lock(mutex_);
    // Cancels from two threads may overtake each other, and what is over stays over.
    if (requests.highest < requests_.highest) std::swap(requests, requests_);
    std::erase_if(requests.live, [&](RequestId id) { return requests_.is_over(id); });
    requests_ = std::move(requests);
    highest_purged_ = requests_.highest;
    std::erase_if(untaken_, [&](const auto& row) { return requests_.is_over(row.first.first); });
    merged = std::make_shared<const LiveRequests>(requests_);
  }
  actor_system_.take_turn([&] {
    for (const std::unique_ptr<Mailbox>& mailbox : mailboxes_)
      if (mailbox) mailbox->post(merged);
  });
}

bool Executor::is_over(RequestId request) const {
  if (request > highest_purged_) return false;
  const std::scoped_lock lock(mutex_);
  return requests_.is_over(request);
}

void Executor::count(const Tally& tally) {
  if (tally.kernels != 0) kernels_run_ += tally.kernels;
  if (tally.inferences != 0) inference_calls_ += tally.inferences;
}

Executor::Counts Executor::counts() const {
  return {kernels_run_, inference_calls_, pending_,
          static_cast<int64_t>(worker_program_->weight_bytes())};
}

}  // namespace troupe::core
