#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "text/grammar/rule.hpp"

namespace troupe::core::masking {

// A control token that may be read in one state of a rule.
struct ControlEdge {
  int64_t token;
  int32_t target;
};
using ControlEdges = std::map<std::pair<const Rule*, int32_t>, std::vector<ControlEdge>>;

// Earley's parser, remembered as a deterministic automaton that grows as it is used. A rule that is
// under way names the set of its callers rather than a position in the text. So equal situations
// are one state, and an ambiguous grammar does not multiply stacks.
class Matcher {
 public:
  using State = int32_t;
  // Every other state can still reach an end.
  static constexpr State kDead = 0;

  Matcher(const Rule& root, ControlEdges controls);

  State start();
  State next(State state, uint8_t byte) {
    const State known = transitions_[state * kBytes + byte];
    return known != kUnknown ? known : add_transitions(state, byte);
  }
  State after_control(State state, int64_t token);
  std::vector<int64_t> control_tokens(State state) const;
  bool may_end(State state) const { return states_[state].may_end; }

  // Renews the limit on work, past which a LimitError is thrown. If there are many states, it
  // forgets them and returns the given one under a new number.
  State begin_step(State state);
  // How many times it has forgotten.
  int64_t epoch() const { return epoch_; }

 private:
  static constexpr size_t kBytes = 256;
  static constexpr State kUnknown = -1;

  // A place in a rule, and who waits for that rule to end.
  struct Item {
    const Rule* rule;
    int32_t state;
    int32_t count;
    int32_t callers;  // an index into caller_sets_

    Item after_edge_to(int32_t target) const {
      return {rule, target, rule->count_after(count), callers};
    }
    bool can_finish() const { return rule->can_finish(state, count); }
    auto operator<=>(const Item&) const = default;
  };
  using Items = std::vector<Item>;
  // For each rule that starts at this position, where its callers go on.
  using Calls = std::map<const Rule*, Items>;

  struct Situation {
    const Items* kernel;  // what the last byte led to
    Items readers;        // all that follows from that and may read a byte or a control token
    bool may_end = false;
  };

  State state_of(Items kernel);
  Situation situation_of(const Items& kernel);
  int32_t callers_of(const Rule* rule, Calls& calls, std::map<const Rule*, int32_t>& known);
  int32_t caller_set_of(Items callers);
  void keep_only_callers_of(Items& kernel);
  State add_transitions(State state, uint8_t byte);
  const std::vector<ControlEdge>& control_edges(const Item& item) const;
  void spend(size_t work);

  const Rule* root_;
  ControlEdges controls_;
  std::map<Items, int32_t> caller_set_numbers_;
  std::vector<const Items*> caller_sets_;
  std::map<Items, State> state_numbers_;
  std::vector<Situation> states_;
  std::vector<State> transitions_;  // for each state and byte
  size_t remembered_items_ = 0;
  size_t work_ = 0;
  int64_t epoch_ = 0;
};

}  // namespace troupe::core::masking
