#pragma once

#include <memory>
#include <unordered_map>

#include "actors/outbox.hpp"
#include "actors/worker_program.hpp"

namespace troupe::core {

// The state and handlers of one unit. It takes one packet at a time, in any order, and never waits.
class Actor {
 public:
  virtual ~Actor() = default;

  virtual void on(Packet packet, Outbox& out) = 0;
  virtual void purge(const LiveRequests& requests) = 0;
  // The activations that have begun to arrive and have not fired.
  virtual size_t pending() const = 0;
};

// The program must outlive the actor, and be owned by the outbox.
std::unique_ptr<Actor> make_actor(const WorkerProgram& worker_program, UnitId id);

// What a switch, or the launcher, sends to begin a function.
void send_continuation(const FunctionWiring& callee, const Tag& tag, const Route& continuation,
                       FunctionRef<void(Packet)> send);

// An actor whose state is a table with an entry for each activation: the first packet makes it and
// firing removes it.
template <class Role, class Entry>
class MatchingActor : public Actor {
 public:
  MatchingActor(const WorkerProgram& worker_program, UnitId id)
      : worker_program_(worker_program),
        id_(id),
        unit_(worker_program.wiring().units[id]),
        role_(std::get<Role>(unit_.role)),
        function_(worker_program.plan().program.functions[unit_.function]),
        own_(worker_program.wiring().functions[unit_.function]) {}

  void purge(const LiveRequests& requests) final {
    if (std::erase_if(table_, [&](const auto& row) { return requests.is_over(row.first.request); }))
      table_.rehash(0);
  }
  size_t pending() const final { return table_.size(); }

 protected:
  struct TagHash {
    size_t operator()(const Tag& tag) const {
      constexpr uint64_t kMixer = 0x9E3779B97F4A7C15;
      return (tag.request * kMixer + tag.frame) * kMixer + tag.iteration;
    }
  };

  const WorkerProgram& worker_program_;
  const UnitId id_;
  const Unit& unit_;
  const Role& role_;
  const Function& function_;
  const FunctionWiring& own_;
  std::unordered_map<Tag, Entry, TagHash> table_;
};

}  // namespace troupe::core
