#pragma once

#include <optional>

#include "actors/actor.hpp"

namespace troupe::core {

struct UnfinishedActivation {
  std::optional<Route> route;
  int32_t reports = 0;
};

// An activation is done when its stages, gates and exits have fired, its calls are done, and so is
// the iteration before it. This tells the next iteration, or the caller; no packet of it is then
// left anywhere.
class FinishActor final : public MatchingActor<FinishUnit, UnfinishedActivation> {
 public:
  using MatchingActor::MatchingActor;

  void on(Packet packet, Outbox& out) override;

 private:
  void tell_next_iteration(const Route& decision, Outbox& out) const;
  void tell_caller(const Route& continuation, Outbox& out) const;
};

}  // namespace troupe::core
