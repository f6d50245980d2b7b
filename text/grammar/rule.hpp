#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <string>
#include <vector>

namespace troupe::core::masking {

constexpr int32_t kUnbounded = std::numeric_limits<int32_t>::max();

// A finite automaton whose edges read a byte or a whole match of another rule. A match is a path
// from state 0 to an end, of `least` to `most` edges. No rule calls itself before it has read a
// byte.
struct Rule {
  struct Edge {
    int32_t target;
    const Rule* callee = nullptr;  // without one, it reads a byte from `first` to `last`
    uint8_t first = 0;
    uint8_t last = 0;
  };
  struct State {
    std::vector<Edge> edges;
    bool is_end = false;
  };

  std::vector<State> states{1};
  int32_t least = 0;
  int32_t most = kUnbounded;

  // Text in which control tokens may stand. State n has read n bytes of it.
  std::string spelling;
  bool is_marker = false;  // other text may come before the spelling

  // RuleSet::finish() works these out.
  bool matches_empty = false;
  // For each count up to `least`, and each state: how many more edges a match needs.
  std::vector<int32_t> edges_needed;

  int32_t add_state() {
    states.emplace_back();
    return static_cast<int32_t>(states.size() - 1);
  }
  void add_bytes(int32_t from, int32_t to, uint8_t first, uint8_t last) {
    states[from].edges.push_back({.target = to, .first = first, .last = last});
  }
  void add_call(int32_t from, int32_t to, const Rule* callee) {
    states[from].edges.push_back({.target = to, .callee = callee});
  }

  // Counting stops where it no longer matters, so that a long text comes back to known states.
  int32_t count_after(int32_t count) const {
    return most == kUnbounded ? std::min(count + 1, least) : count + 1;
  }
  bool may_end(int32_t state, int32_t count) const {
    return states[state].is_end && count >= least;
  }
  bool can_finish(int32_t state, int32_t count) const {
    const int32_t needed = edges_needed[std::min(count, least) * states.size() + state];
    return needed != kUnbounded && int64_t{count} + needed <= most;
  }
  bool matches_something() const { return !edges_needed.empty() && can_finish(0, 0); }
};

}  // namespace troupe::core::masking
