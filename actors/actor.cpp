#include "actors/actor.hpp"

#include "actors/finish_actor.hpp"
#include "actors/gate_actor.hpp"
#include "actors/kernel_actor.hpp"
#include "actors/switch_actor.hpp"

namespace troupe::core {

std::unique_ptr<Actor> make_actor(const Script& script, UnitId id) {
  const auto& role = script.wiring().units[id].role;
  if (std::holds_alternative<StageUnit>(role)) return std::make_unique<KernelActor>(script, id);
  if (std::holds_alternative<SwitchUnit>(role)) return std::make_unique<SwitchActor>(script, id);
  if (std::holds_alternative<GateUnit>(role)) return std::make_unique<GateActor>(script, id);
  if (std::holds_alternative<ExitUnit>(role)) return std::make_unique<ExitActor>(script, id);
  return std::make_unique<FinishActor>(script, id);
}

void send_continuation(const FunctionWiring& callee, const Tag& tag, const Route& continuation,
                       FunctionRef<void(Token)> send) {
  for (const Slot& slot : callee.continuation) send({tag, slot, {}, continuation});
}

}  // namespace troupe::core
