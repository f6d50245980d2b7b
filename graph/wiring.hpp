#pragma once

#include <cstdint>
#include <optional>
#include <variant>
#include <vector>

#include "graph/packet.hpp"
#include "graph/plan.hpp"

// The actors that a plan comes to, and the arrows between them. Each fires once in every
// activation of its function.
namespace troupe::core {

using Arrows = std::vector<Slot>;

// Every unit takes its route, if it needs one, in this slot, and its k-th value in slot k + 1.
inline constexpr int32_t kRouteSlot = 0;
// A finisher hears here of all that is done; so does the launcher, of the whole request.
inline constexpr int32_t kDoneSlot = -1;
// A switch may have to wait for the call before it, and for a loop's earlier iterations.
inline constexpr int32_t kEarlierCallSlot = -2;
inline constexpr int32_t kEarlierIterationsSlot = -3;

// The launcher, as the caller of the entry: it takes the k-th output in slot k + 1.
inline constexpr UnitId kLauncherUnit = -1;
inline constexpr int32_t kLauncherSite = 0;

// Consecutive kernels and local calls. One without inputs starts on the continuation.
struct StageUnit {
  int32_t first_node;
  int32_t end_node;
  std::vector<VariableId> outputs;
  std::vector<Arrows> arrows;  // for each output
  bool reports = false;        // nothing follows it, so it tells the finisher itself
};

// Chooses the arm of a call. Its one value, if it has any, is the selector.
struct SwitchUnit {
  int32_t node;
  std::optional<int32_t> site;  // none for a tail call
  bool follows_a_call = false;
  Arrows gates;
};

// Holds the arguments that wait on one worker, until the switch has decided.
struct GateUnit {
  int32_t node;
  std::vector<std::vector<Arrows>> arrows;  // for each arm and input
};

// Holds the results that wait on one worker, until the continuation has come.
struct ExitUnit {
  std::vector<int32_t> results;  // which one each input is
};

// Sees an activation done, and tells the next iteration or the caller.
struct FinishUnit {
  int32_t reports = 0;
};

struct Unit {
  WorkerId worker;
  FunctionId function;
  // Those of a gate or exit may be constants or kOmitted, for which no packet comes.
  std::vector<VariableId> inputs;
  std::variant<StageUnit, SwitchUnit, GateUnit, ExitUnit, FinishUnit> role;
};

// How to start a function and how it ends.
struct FunctionWiring {
  std::vector<Arrows> parameters;
  Arrows continuation;
  UnitId finisher = kLauncherUnit;
  std::optional<UnitId> tail_switch;
  int32_t budget_divisor = 1;  // its calls' share of the fork budget is one in so many
};

// Where a call that is no tail call gets its results.
struct CallSite {
  std::vector<Arrows> results;
  UnitId finisher;
  std::optional<UnitId> next_switch;
};

struct Wiring {
  std::vector<Unit> units;
  std::vector<FunctionWiring> functions;  // empty for those that only run in the trampoline
  std::vector<CallSite> sites;

  WorkerId worker_of(UnitId unit) const {
    return unit == kLauncherUnit ? kLauncher : units[unit].worker;
  }
};

Wiring wire(const Plan& plan);

}  // namespace troupe::core
