#pragma once

#include <functional>
#include <limits>
#include <memory>
#include <vector>

#include "actors/outbox.hpp"
#include "compute/parallel.hpp"

namespace troupe::core {

// The way to one CAF actor. The actor ends when this is destroyed and its messages are handled.
class Mailbox {
 public:
  virtual ~Mailbox() = default;
  virtual void post(Packet packet) = 0;
  virtual void post(std::shared_ptr<const LiveRequests> requests) = 0;
};

// CAF's actor system on the pool that kernels use. Actors that a thread wakes run on that same
// thread when it is free, in one *turn*: a hop between actors then wakes nobody, and all that the
// turn sends to one worker can share a message.
class ActorSystem {
 public:
  // What a turn may spend on one piece of work, in arithmetic operations, unless it is given more.
  static constexpr double kSmallAllowance = 50'000;
  // The thread then works as one of the pool's, and the others help with its kernels.
  static constexpr double kUnlimited = std::numeric_limits<double>::infinity();

  struct Handlers {
    std::function<void(Packet)> on_packet;
    std::function<void(const LiveRequests&)> on_purge;
  };

  explicit ActorSystem(int threads);
  // Waits for all actors and tasks. Every Mailbox must be gone, or held only by those.
  ~ActorSystem();

  ThreadPool& pool();
  std::unique_ptr<Mailbox> spawn(Handlers handlers);

  // Runs `body` and what it sets in motion. What is too much for a turn goes on in the pool.
  void take_turn(FunctionRef<void()> body, double allowance = kSmallAllowance);

  void run_in_pool(Work work);
  // These two are for use within a turn.
  void run_soon(Work work);
  // Has `flush` called with all the packets that this turn gives for `key`.
  using Flush = std::function<void(std::vector<Packet>)>;
  void batch(std::pair<const void*, WorkerId> key, Packet packet, FunctionRef<Flush()> make_flush);

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace troupe::core
