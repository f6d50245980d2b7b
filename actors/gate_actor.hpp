#pragma once

#include <optional>

#include "actors/actor.hpp"

namespace troupe::core {

struct HeldValues {
  std::optional<Route> route;
  std::vector<std::pair<int32_t, Value>> early;  // by input: those that came before the route
  size_t passed = 0;
};

// Passes each value on, under a new tag, as soon as it and the route are both there: waiting for
// all of them would stop iterations from overlapping. A value with nowhere to go is released.
template <class Role>
class PassingActor : public MatchingActor<Role, HeldValues> {
 public:
  using MatchingActor<Role, HeldValues>::MatchingActor;

  void on(Packet packet, Outbox& out) final {
    const Unit& unit = this->unit_;
    HeldValues& held = this->table_[packet.tag];
    if (packet.to.index != kRouteSlot) {
      held.early.emplace_back(packet.to.index - 1, std::move(packet.value));
    } else {
      held.route = packet.route;
      for (int32_t input = 0; input < std::ssize(unit.inputs); ++input)
        if (const Value* constant =
                this->worker_program_.constant(this->function_, unit.inputs[input]))
          held.early.emplace_back(input, *constant);
    }
    if (!held.route) return;
    for (auto& [input, value] : held.early)
      out.send_along(arrows(held.route->target, input), held.route->tag, std::move(value));
    held.passed += held.early.size();
    held.early.clear();
    if (held.passed < unit.inputs.size()) return;
    this->table_.erase(packet.tag);
    out.send({packet.tag, {this->own_.finisher, kDoneSlot}});
  }

 private:
  virtual const Arrows& arrows(int32_t target, int32_t input) const = 0;
};

// The entrance of a call: its route is the switch's decision.
class GateActor final : public PassingActor<GateUnit> {
 public:
  using PassingActor::PassingActor;

 private:
  const Arrows& arrows(int32_t arm, int32_t input) const override {
    return role_.arrows.at(arm).at(input);
  }
};

// Returns a function's results to whichever call site started this activation.
class ExitActor final : public PassingActor<ExitUnit> {
 public:
  using PassingActor::PassingActor;

 private:
  const Arrows& arrows(int32_t site, int32_t input) const override {
    return worker_program_.wiring().sites.at(site).results.at(role_.results.at(input));
  }
};

}  // namespace troupe::core
