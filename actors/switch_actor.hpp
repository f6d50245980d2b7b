#pragma once

#include <optional>

#include "actors/actor.hpp"

namespace troupe::core {

struct UndecidedCall {
  std::optional<Route> continuation;
  std::optional<Value> selector;
  bool earlier_call_done = false;
  bool earlier_iterations_done = false;
};

// Picks a call's arm, tells the gates, and starts the callee. It keeps two of the three bounds on
// memory: a loop's window and the fork budget.
class SwitchActor final : public MatchingActor<SwitchUnit, UndecidedCall> {
 public:
  using MatchingActor::MatchingActor;

  void on(Packet packet, Outbox& out) override;

 private:
  bool is_ready(const Tag& tag, const UndecidedCall& call) const;
  void decide(const Tag& tag, const Route& continuation, const Value& selector, Outbox& out);

  uint64_t frames_made_ = 0;
};

// Whether the tail call of this iteration waits until all earlier iterations are done.
inline bool closes_window(int64_t iteration) {
  return (iteration + 1) % kLoopWindow == 0;
}

}  // namespace troupe::core
