#include "actors/switch_actor.hpp"

#include "graph/selector.hpp"

namespace troupe::core {

void SwitchActor::on(Packet packet, Outbox& out) {
  UndecidedCall& waiting = table_[packet.tag];
  if (packet.to.index == kRouteSlot)
    waiting.continuation = packet.route;
  else if (packet.to.index == kEarlierCallSlot)
    waiting.earlier_call_done = true;
  else if (packet.to.index == kEarlierIterationsSlot)
    waiting.earlier_iterations_done = true;
  else
    waiting.selector = std::move(packet.value);
  if (!is_ready(packet.tag, waiting)) return;

  const UndecidedCall call = std::move(waiting);
  table_.erase(packet.tag);
  try {
    decide(packet.tag, *call.continuation, call.selector.value_or(Value()), out);
  } catch (const Error& error) {
    const Node& node = function_.nodes[role_.node];
    out.fail(packet.tag.request,
             Error(error.kind(), fmt::format("{}: {}\n  in:   {}, step {}", node, error.what(),
                                             node.scope, packet.tag.iteration)));
  }
}

bool SwitchActor::is_ready(const Tag& tag, const UndecidedCall& call) const {
  if (!call.continuation || (!unit_.inputs.empty() && !call.selector)) return false;
  const bool takes_turns = call.continuation->budget < own_.budget_divisor;
  if (takes_turns && role_.follows_a_call && !call.earlier_call_done) return false;
  return role_.site || !closes_window(tag.iteration) || call.earlier_iterations_done;
}

void SwitchActor::decide(const Tag& tag, const Route& continuation, const Value& selector,
                         Outbox& out) {
  // A frame's id is this actor's with a count, so no two workers ever make the same.
  constexpr int kCountBits = 40;
  const Node& node = function_.nodes[role_.node];
  const auto arm = static_cast<int32_t>(select_arm(node.call, selector, node.arms));

  Tag callee_tag{tag.request, tag.frame, tag.iteration + 1};
  Route callee_continuation = continuation;
  if (role_.site) {
    if (continuation.depth >= kMostNestedCalls)
      throw LimitError("calls are nested more than {} deep", kMostNestedCalls);
    const uint64_t count = ++frames_made_ % (uint64_t{1} << kCountBits);
    callee_tag = {tag.request, static_cast<uint64_t>(id_) << kCountBits | count, 0};
    callee_continuation = {tag, *role_.site, continuation.depth + 1,
                           continuation.budget / own_.budget_divisor};
  }

  for (const Slot& gate : role_.gates) out.send({tag, gate, {}, {callee_tag, arm}});
  const FunctionWiring& callee = worker_program_.wiring().functions[node.arms[arm].function];
  send_continuation(callee, callee_tag, callee_continuation,
                    [&](Packet packet) { out.send(std::move(packet)); });
  for (int32_t i = 0; i < node.arms[arm].capture_count; ++i)
    out.send_along(callee.parameters[i], callee_tag, selector.closure().captures[i]);
}

}  // namespace troupe::core
