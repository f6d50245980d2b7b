#include "actors/host.hpp"

namespace troupe::core {

Host::Host(Scheduler& scheduler, std::unique_ptr<const Script> script, std::shared_ptr<Peers> peers,
           std::string name)
    : scheduler_(scheduler),
      threads_(scheduler.pool().size()),
      script_(std::move(script)),
      peers_(std::move(peers)),
      name_(std::move(name)),
      actors_(script_->wiring().units.size()),
      mailboxes_(actors_.size()) {}

std::shared_ptr<Host> Host::start(Scheduler& scheduler, std::unique_ptr<const Script> script,
                                  std::shared_ptr<Peers> peers, std::string name) {
  auto host =
      std::make_shared<Host>(scheduler, std::move(script), std::move(peers), std::move(name));
  for (UnitId id = 0; id < std::ssize(host->actors_); ++id)
    if (host->script_->wiring().worker_of(id) == host->script_->worker()) host->spawn(id);
  return host;
}

// The host owns its actors, so they hold it only while they handle a message.
void Host::spawn(UnitId id) {
  actors_[id] = make_actor(*script_, id);
  const auto with_actor = [this, id, weak = weak_from_this()](const auto& body) {
    const std::shared_ptr<Outbox> alive = weak.lock();
    if (!alive) return;
    Actor& actor = *actors_[id];
    const size_t before = actor.pending();
    body(actor);
    if (actor.pending() != before) pending_ += static_cast<int64_t>(actor.pending() - before);
  };
  mailboxes_[id] =
      scheduler_.spawn({[this, with_actor](Token token) {
                          with_actor([&](Actor& actor) { handle(actor, std::move(token)); });
                        },
                        [with_actor](const LiveRequests& requests) {
                          with_actor([&](Actor& actor) { actor.purge(requests); });
                        }});
}

void Host::handle(Actor& actor, Token token) {
  const RequestId request = token.tag.request;
  if (is_over(request)) return;
  try {
    actor.on(std::move(token), *this);
  } catch (const std::exception& error) {
    // CAF would end the actor, and every other request with it.
    fail(request, ClusterError("a message could not be handled: {}", error.what()));
  }
}

void Host::deliver(std::vector<Token> tokens, double allowance) {
  scheduler_.take_turn(
      [&] {
        for (Token& token : tokens) {
          const UnitId unit = token.to.unit;
          if (unit >= 0 && unit < std::ssize(mailboxes_) && mailboxes_[unit])
            mailboxes_[unit]->post(std::move(token));
          else
            fail(token.tag.request, ClusterError("a message is for an actor that is not here"));
        }
      },
      allowance);
}

void Host::send(Token token) {
  const WorkerId to = script_->wiring().worker_of(token.to.unit);
  if (to == script_->worker()) return mailboxes_[token.to.unit]->post(std::move(token));
  scheduler_.batch({this, to}, std::move(token), [&]() -> Scheduler::Flush {
    return [this, to, alive = shared_from_this()](std::vector<Token> tokens) {
      flush(to, std::move(tokens));
    };
  });
}

void Host::flush(WorkerId to, std::vector<Token> tokens) {
  std::vector<RequestId> requests;
  for (const Token& token : tokens)
    if (requests.empty() || requests.back() != token.tag.request)
      requests.push_back(token.tag.request);
  try {
    peers_->send(to, std::move(tokens));
  } catch (const Error& error) {
    for (RequestId request : requests) fail(request, error);
  }
}

void Host::fail(RequestId request, const Error& error) {
  if (is_over(request)) return;
  peers_->recorder().add_failure(error.what(), request);
  peers_->fail(request, Error(error.kind(), fmt::format("{}, on worker {}", error.what(), name_)));
}

void Host::emit(RequestId request, int64_t index, Value value, std::function<void()> taken) {
  {
    const std::scoped_lock lock(mutex_);
    if (requests_.is_over(request)) return;
    untaken_.emplace(std::pair(request, index), std::move(taken));
  }
  peers_->emit(request, index, std::move(value));
}

void Host::taken(RequestId request, int64_t index) {
  std::unique_lock lock(mutex_);
  const auto waiting = untaken_.extract({request, index});
  lock.unlock();
  if (waiting) scheduler_.take_turn(waiting.mapped());
}

void Host::purge(LiveRequests requests) {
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
  scheduler_.take_turn([&] {
    for (const std::unique_ptr<Mailbox>& mailbox : mailboxes_)
      if (mailbox) mailbox->post(merged);
  });
}

bool Host::is_over(RequestId request) const {
  if (request > highest_purged_) return false;
  const std::scoped_lock lock(mutex_);
  return requests_.is_over(request);
}

void Host::count(const Tally& tally) {
  if (tally.kernels != 0) kernels_run_ += tally.kernels;
  if (tally.inferences != 0) inference_calls_ += tally.inferences;
}

Host::Counts Host::counts() const {
  return {kernels_run_, inference_calls_, pending_, static_cast<int64_t>(script_->weight_bytes())};
}

}  // namespace troupe::core
