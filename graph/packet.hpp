#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "base/value.hpp"

namespace troupe::core {

using RequestId = uint64_t;
using UnitId = int32_t;  // an index into Wiring::units

// The depth of nested calls at which a request fails. Tail calls do not count.
inline constexpr int32_t kMostNestedCalls = 1 << 20;
// Every this many tail calls, a loop waits for its earlier iterations.
inline constexpr int64_t kLoopWindow = 8;
// How many distributed calls a request may have under way side by side.
inline constexpr int32_t kForkBudget = 64;

// One activation of a function. A call makes a new frame; a tail call keeps it and begins the next
// iteration.
struct Tag {
  RequestId request = 0;
  uint64_t frame = 0;
  int64_t iteration = 0;

  friend bool operator==(const Tag&, const Tag&) = default;
};

// Where values go next. As a continuation: the caller's tag and call site, with the depth and fork
// budget of the callee. As a switch's decision: the callee's tag and the arm.
struct Route {
  Tag tag;
  int32_t target = 0;
  int32_t depth = 0;
  int32_t budget = 0;

  friend bool operator==(const Route&, const Route&) = default;
};

// One input of one actor.
struct Slot {
  UnitId unit;
  int32_t index;

  friend bool operator==(const Slot&, const Slot&) = default;
};

// Carries a value, a route or, with neither, the news that something is done.
struct Packet {
  Tag tag;
  Slot to;
  Value value;
  Route route;

  friend bool operator==(const Packet&, const Packet&) = default;
};

// Request ids only grow, so this says which are over without remembering any of them.
struct LiveRequests {
  RequestId highest = 0;
  std::vector<RequestId> live;  // sorted

  static LiveRequests none() { return {UINT64_MAX}; }
  bool is_over(RequestId id) const {
    return id <= highest && !std::ranges::binary_search(live, id);
  }

  friend bool operator==(const LiveRequests&, const LiveRequests&) = default;
};

}  // namespace troupe::core
