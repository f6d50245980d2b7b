#include "actors/finish_actor.hpp"

#include "actors/switch_actor.hpp"

namespace troupe::core {

void FinishActor::on(Packet packet, Outbox& out) {
  UnfinishedActivation& activation = table_[packet.tag];
  if (packet.to.index == kRouteSlot)
    activation.route = packet.route;
  else
    ++activation.reports;
  const int32_t expected = role_.reports + static_cast<int>(packet.tag.iteration > 0);
  if (!activation.route || activation.reports < expected) return;

  const Route route = *activation.route;
  table_.erase(packet.tag);
  if (own_.tail_switch)
    tell_next_iteration(route, out);
  else
    tell_caller(route, out);
}

void FinishActor::tell_next_iteration(const Route& decision, Outbox& out) const {
  const FunctionId callee = function_.nodes.back().arms.at(decision.target).function;
  const FunctionWiring& next = worker_program_.wiring().functions[callee];
  out.send({decision.tag, {next.finisher, kDoneSlot}});
  if (next.tail_switch && closes_window(decision.tag.iteration))
    out.send({decision.tag, {*next.tail_switch, kEarlierIterationsSlot}});
}

void FinishActor::tell_caller(const Route& continuation, Outbox& out) const {
  const CallSite& site = worker_program_.wiring().sites.at(continuation.target);
  // No budget means that the caller's calls take turns.
  if (continuation.budget == 0 && site.next_switch)
    out.send({continuation.tag, {*site.next_switch, kEarlierCallSlot}});
  out.send({continuation.tag, {site.finisher, kDoneSlot}});
}

}  // namespace troupe::core
