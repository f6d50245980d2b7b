#pragma once

#include <set>
#include <vector>

#include "graph/locality.hpp"

namespace troupe::core {

// Where each value waits until a switch or a continuation says where it goes. A value waits where
// it was made. A parameter waits on each worker that uses it within its loop, so that what a loop
// only hands on crosses the wire once.
class Holders {
 public:
  using Workers = std::set<WorkerId>;

  Holders(const Plan& plan, const CallGraph& call_graph, const Locality& locality);

  // The functions that packets start, callers first. The rest run only in the trampoline.
  const std::vector<FunctionId>& activated() const { return activated_; }
  // Never empty, except for a constant.
  const Workers& of(FunctionId function, VariableId variable) const {
    return holders_[function][variable];
  }
  // For what has no better place.
  WorkerId home(FunctionId function) const { return homes_[function]; }

 private:
  void find_activated();
  void hold_where_used(FunctionId id);
  void hold_within_loops();
  void settle(FunctionId id);
  template <class Body>
  void for_each_argument(FunctionId id, const Body& body);

  const Plan& plan_;
  const CallGraph& call_graph_;
  const Locality& locality_;
  std::vector<FunctionId> activated_;
  std::vector<WorkerId> homes_;
  std::vector<std::vector<Workers>> holders_;
  std::set<std::pair<FunctionId, VariableId>> only_handed_on_;
};

}  // namespace troupe::core
