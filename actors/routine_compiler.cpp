#include "actors/routine_compiler.hpp"

#include <algorithm>

#include "graph/emit.hpp"

namespace troupe::core {

WorkerProgram::Compiler::Compiler(WorkerProgram& worker_program, FunctionId function,
                                  std::span<const Node> nodes, Routine& routine)
    : worker_program_(worker_program),
      function_(worker_program.plan().program.functions[function]),
      placed_(worker_program.plan().functions[function]),
      nodes_(nodes),
      routine_(routine) {
  routine.is_recursive = worker_program.call_graph_.is_recursive(function);
}

void WorkerProgram::Compiler::compile(std::span<const VariableId> parameters,
                                      std::span<const VariableId> results, bool ends_in_tail_call) {
  for (size_t position = 0; position < nodes_.size(); ++position)
    for (VariableId id : nodes_[position].inputs) last_reads_[id] = position;
  for (VariableId id : results) last_reads_[id] = kAfterLastNode;
  for (VariableId id : parameters)
    if (const int32_t slot = take_slot(id); !last_reads_.contains(id))
      routine_.unread_parameters.push_back(slot);

  for (size_t position = 0; position < nodes_.size();) {
    if (nodes_[position].is_call() || is_emit(nodes_[position]))
      add_call_or_emit(position++);
    else
      position = add_segment(position);
  }
  if (ends_in_tail_call) routine_.code.back().is_tail_call = true;
  routine_.results = sources(results, kAfterLastNode);
  mark_forks();
}

// A value is settled if the signature decides it. A kernel whose shapes depend on any other gets a
// segment to itself, so that a new value misses the cache for that kernel alone.
size_t WorkerProgram::Compiler::end_of_segment(size_t first) const {
  std::unordered_map<VariableId, bool> settled_here;
  const auto is_settled = [&](VariableId id) {
    const auto found = settled_here.find(id);
    if (found != settled_here.end()) return found->second;
    return id == kOmitted || function_.is_constant(id) || is_size(id);
  };
  size_t end = first;
  while (end < nodes_.size() && !nodes_[end].is_call() && !is_emit(nodes_[end])) {
    const Node& node = nodes_[end];
    const Kernel& kernel = worker_program_.kernel_for(node);
    bool depends_on_data = false;
    for (size_t i = 0; i < node.inputs.size(); ++i)
      depends_on_data |= kernel.shape_depends_on(i) && !is_settled(node.inputs[i]);
    if (depends_on_data && end > first) break;

    const bool settled =
        kernel.has(kReadsOnlyShapes) ||
        (!kernel.has(kNeverFolded) && std::ranges::all_of(node.inputs, is_settled));
    for (VariableId id : node.outputs) settled_here[id] = settled;
    ++end;
    if (depends_on_data || kernel.has(kMakesOutputs)) break;
  }
  return end;
}

size_t WorkerProgram::Compiler::add_segment(size_t first) {
  const size_t end = end_of_segment(first);

  std::vector<Segment::Operand> operands;
  std::unordered_map<VariableId, int32_t> numbers;
  std::vector<Segment::Invocation> invocations;
  for (size_t position = first; position < end; ++position) {
    const Node& node = nodes_[position];
    Segment::Invocation invocation{&node, worker_program_.kernel_for(node)};
    routine_.keeps_state |= invocation.kernel.has(kKeepsState);
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const VariableId id = node.inputs[i];
      const auto [number, is_new] = numbers.try_emplace(id, operands.size());
      invocation.inputs.push_back(number->second);
      if (i > 0 || !invocation.kernel.has(kReadsUnaligned)) worker_program_.align(function_, id);
      const Value* constant = worker_program_.constant(function_, id);
      if (is_new) operands.emplace_back();
      Segment::Operand& operand = operands[number->second];
      if (constant != nullptr)
        operand.constant = *constant;
      else if (is_new)
        operand = {slots_.at(id), {}, true, is_size(id), is_read_after(id, end - 1)};
      operand.is_keyed |= invocation.kernel.shape_depends_on(i);
    }
    for (VariableId id : node.outputs) {
      invocation.outputs.push_back(numbers[id] = static_cast<int32_t>(operands.size()));
      operands.push_back({.slot = take_slot(id), .lives_on = is_read_after(id, end - 1)});
    }
    free_slots(node.inputs, position);
    free_slots(node.outputs, position);
    invocations.push_back(std::move(invocation));
  }
  routine_.code.push_back(
      {&nodes_[first], std::make_unique<const Segment>(std::move(operands), std::move(invocations)),
       worker_program_.segment_count_++});
  return end;
}

void WorkerProgram::Compiler::add_call_or_emit(size_t position) {
  const Node& node = nodes_[position];
  Instruction& instruction = routine_.code.emplace_back(Instruction{&node});
  const size_t input_count = node.is_call() ? static_cast<size_t>(node.has_selector()) : 2;
  instruction.inputs = sources(std::span(node.inputs).first(input_count), position);
  for (const Arm& arm : node.arms) {
    std::vector<VariableId> arguments;
    arguments.reserve(arm.arguments.size());
    for (int32_t input : arm.arguments) arguments.push_back(node.inputs[input]);
    instruction.callees.push_back(
        {&worker_program_.functions_.at(arm.function), sources(arguments, position)});
  }
  instruction.releases = free_slots(node.inputs, position);
  for (VariableId id : node.outputs)
    instruction.outputs.push_back(is_read_after(id, position) ? take_slot(id) : Segment::kNoSlot);
}

void WorkerProgram::Compiler::mark_forks() {
  const auto can_fork = [](const Instruction& instruction) {
    return !instruction.is_tail_call &&
           std::ranges::any_of(instruction.callees, [](const Instruction::Callee& callee) {
             return callee.routine->may_run_long;
           });
  };
  std::vector<Instruction>& code = routine_.code;
  for (size_t first = 0; first < code.size(); first += code[first].fork_width) {
    std::unordered_set<VariableId> made;
    size_t end = first;
    for (; end < code.size() && can_fork(code[end]); ++end) {
      const Node& node = *code[end].node;
      if (std::ranges::any_of(node.inputs, [&](VariableId id) { return made.contains(id); })) break;
      made.insert(node.outputs.begin(), node.outputs.end());
    }
    code[first].fork_width = std::max<int32_t>(1, end - first);
  }
}

bool WorkerProgram::Compiler::is_size(VariableId id) const {
  return std::ranges::binary_search(placed_.sizes, id);
}

bool WorkerProgram::Compiler::is_read_after(VariableId id, size_t position) const {
  const auto found = last_reads_.find(id);
  return found != last_reads_.end() && found->second > position;
}

int32_t WorkerProgram::Compiler::take_slot(VariableId id) {
  if (spare_slots_.empty()) spare_slots_.push_back(routine_.slot_count++);
  const int32_t slot = slots_[id] = spare_slots_.back();
  spare_slots_.pop_back();
  return slot;
}

std::vector<int32_t> WorkerProgram::Compiler::free_slots(std::span<const VariableId> ids,
                                                         size_t position) {
  std::vector<int32_t> freed;
  for (VariableId id : ids)
    if (!is_read_after(id, position))
      if (const auto held = slots_.extract(id)) freed.push_back(held.mapped());
  spare_slots_.insert(spare_slots_.end(), freed.begin(), freed.end());
  return freed;
}

std::vector<Source> WorkerProgram::Compiler::sources(std::span<const VariableId> ids,
                                                     size_t position) {
  std::vector<Source> result(ids.size());
  std::unordered_set<VariableId> read_later;
  for (size_t i = ids.size(); i-- > 0;) {
    worker_program_.align(function_, ids[i]);
    result[i].constant = worker_program_.constant(function_, ids[i]);
    if (result[i].constant != nullptr) continue;
    result[i].slot = slots_.at(ids[i]);
    result[i].is_last_use = read_later.insert(ids[i]).second && !is_read_after(ids[i], position);
  }
  return result;
}

}  // namespace troupe::core
