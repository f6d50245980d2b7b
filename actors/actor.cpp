#include "actors/actor.hpp"

#include "actors/finish_actor.hpp"
#include "actors/gate_actor.hpp"
#include "actors/kernel_actor.hpp"
#include "actors/switch_actor.hpp"

namespace troupe::core {

std::unique_ptr<Actor> make_actor(const WorkerProgram& worker_program, UnitId id) {
  const auto& role = worker_program.wiring().units[id].role;
  if (std::holds_alternative<StageUnit>(role))
    return std::make_unique<KernelActor>(worker_program, id);
  if (std::holds_alternative<SwitchUnit>(role))
    return std::make_unique<SwitchActor>(worker_program, id);
  if (std::holds_alternative<GateUnit>(role))
    return std::make_unique<GateActor>(worker_program, id);
  if (std::holds_alternative<ExitUnit>(role))
    return std::make_unique<ExitActor>(worker_program, id);
  return std::make_unique<FinishActor>(worker_program, id);
}

void send_continuation(const FunctionWiring& callee, const Tag& tag, const Route& continuation,
                       FunctionRef<void(Packet)> send) {
  for (const Slot& slot : callee.continuation) send({tag, slot, {}, continuation});
}

}  // namespace troupe::core
