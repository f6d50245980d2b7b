#pragma once

#include <optional>
#include <vector>

#include "analysis/context.hpp"

namespace troupe::core {

// One way in which a call may go.
struct CallTarget {
  Arm arm;
  Facts arguments;  // a closure's captures come first
};

// Finds the functions that a call may enter, given its inputs' facts.
class CallTargets {
 public:
  explicit CallTargets(const Program& program);

  struct Found {
    CallKind kind;
    std::vector<CallTarget> targets;
    std::optional<std::string> malformed;  // why the call can never be right
  };
  // Throws where choosing an arm is certain to fail.
  Found find(const Node& node, const Facts& variables) const;

 private:
  std::vector<ClosureFact> candidates(const Fact& callee, size_t argument_count) const;
  std::optional<std::string> arity_mismatch(const Node& node, const CallTarget& target) const;

  const Program& program_;
  std::vector<FunctionId> made_into_values_;
};

// The function that a troupe.Partial names, if the node is one that does.
std::optional<FunctionId> function_named_by(const Node& node);

}  // namespace troupe::core
