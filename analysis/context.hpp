#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "graph/program.hpp"

namespace troupe::core {

using ContextId = int32_t;

// What a call node comes to in one context.
struct ResolvedCall {
  CallKind kind;          // kDirect where the facts leave one arm
  std::vector<Arm> arms;  // their `function` is a ContextId
};

// The node past which an activation never gets.
struct Stop {
  enum class Cause {
    kCalleeNeverReturns,
    kFailure,    // the request fails if it gets here
    kMalformed,  // the program is refused, even if no request would get here
  };

  size_t node;
  Cause cause;
  std::string reason;
};

// A function analysed for one set of argument facts.
struct Context {
  FunctionId function;
  Facts arguments;
  Facts results;  // each kNever until a way to return is found
  Facts variables;
  std::map<size_t, ResolvedCall> calls;  // by the node's position
  std::optional<Stop> stop;
  bool reentered = false;  // whether it is the head of a recursion or loop
};

// What Context::variables knows of one; none for kOmitted.
inline const Fact& fact_of(const Facts& variables, VariableId id) {
  static const Fact none = Fact::none();
  return id == kOmitted ? none : variables[id];
}

// The entry's context is the first. Some may be left over from before a widening.
using Contexts = std::deque<Context>;

}  // namespace troupe::core
