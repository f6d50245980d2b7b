#pragma once

#include "actors/actor.hpp"

namespace troupe::core {

struct ArrivedInputs {
  std::vector<Value> values;
  size_t count = 0;
};

// Gathers a stage's inputs. The work runs outside the actor, so activations run side by side.
class KernelActor final : public MatchingActor<StageUnit, ArrivedInputs> {
 public:
  using MatchingActor::MatchingActor;

  void on(Packet packet, Outbox& out) override;
};

}  // namespace troupe::core
