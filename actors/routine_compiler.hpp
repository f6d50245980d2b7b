#pragma once

#include <span>
#include <unordered_map>
#include <unordered_set>

#include "actors/worker_program.hpp"

namespace troupe::core {

// Compiles some consecutive nodes of a function: cuts the kernels into segments and gives each
// value a slot for as long as it is needed.
class WorkerProgram::Compiler {
 public:
  Compiler(WorkerProgram& worker_program, FunctionId function, std::span<const Node> nodes,
           Routine& routine);

  void compile(std::span<const VariableId> parameters, std::span<const VariableId> results,
               bool ends_in_tail_call);

 private:
  static constexpr size_t kAfterLastNode = SIZE_MAX;

  size_t add_segment(size_t first);
  size_t end_of_segment(size_t first) const;
  void add_call_or_emit(size_t position);
  void mark_forks();

  bool is_size(VariableId id) const;
  bool is_read_after(VariableId id, size_t position) const;
  int32_t take_slot(VariableId id);
  // Returns the slots of those that nothing reads after this position.
  std::vector<int32_t> free_slots(std::span<const VariableId> ids, size_t position);
  std::vector<Source> sources(std::span<const VariableId> ids, size_t position);

  WorkerProgram& worker_program_;
  const Function& function_;
  const FunctionPlan& placed_;
  std::span<const Node> nodes_;
  Routine& routine_;
  std::unordered_map<VariableId, size_t> last_reads_;
  std::unordered_map<VariableId, int32_t> slots_;
  std::vector<int32_t> spare_slots_;
};

}  // namespace troupe::core
