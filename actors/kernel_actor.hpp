#pragma once

#include "actors/actor.hpp"

namespace troupe::core {

struct ArrivedInputs {
  std::vector<Value> values;
  size_t count = 0;
};

// Gathers a stage's inputs. The work runs outside the actor, so activations run side by side,
// unless the stage keeps state. Each request is then a step, and none is ever left out.
class KernelActor final : public MatchingActor<StageUnit, ArrivedInputs> {
 public:
  using MatchingActor::MatchingActor;

  void on(Packet packet, Outbox& out) override;

 private:
  void start_if_ready(const Tag& tag, Outbox& out);
  void start(const Tag& tag, std::vector<Value> inputs, Outbox& out);

  const Routine& routine_ = worker_program_.stage(id_);
  RequestId next_step_ = 1;
};

}  // namespace troupe::core
