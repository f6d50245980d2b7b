#pragma once

#include <cstdint>
#include <vector>

#include "graph/program.hpp"

namespace troupe::core {

// Which functions can reach each other through the arms of calls.
class CallGraph {
 public:
  explicit CallGraph(const Program& program);

  // Those that the entry reaches, in groups that call each other, callees before their callers.
  const std::vector<std::vector<FunctionId>>& groups() const { return groups_; }
  bool in_one_group(FunctionId a, FunctionId b) const { return group_of_[a] == group_of_[b]; }
  bool is_recursive(FunctionId function) const { return recursive_[function]; }

  // Whether the function's last node reuses its frame. Only a call that can come back to the
  // function does, so that a frame's iterations count the trips of one loop.
  bool has_tail_call(FunctionId function) const { return has_tail_call_[function]; }

 private:
  void find_groups(const std::vector<std::vector<FunctionId>>& callees);

  std::vector<std::vector<FunctionId>> groups_;
  std::vector<int32_t> group_of_;
  std::vector<bool> recursive_;
  std::vector<bool> has_tail_call_;
};

}  // namespace troupe::core
