#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "compute/stage/segment.hpp"

namespace troupe::core {

struct Routine;

// Where an instruction finds a value.
struct Source {
  const Value* constant = nullptr;  // null if it is in the frame
  int32_t slot = 0;
  bool is_last_use = false;  // then it is moved
};

// One of: a segment of kernels, a local call, or an emit.
struct Instruction {
  struct Callee {
    const Routine* routine;
    std::vector<Source> arguments;
  };

  const Node* node;
  std::unique_ptr<const Segment> segment;
  uint32_t segment_number = 0;

  std::vector<Source> inputs;  // a call's selector, or an emit's index and value
  std::vector<Callee> callees;
  std::vector<int32_t> outputs;   // slots; kNoSlot for a result that nothing reads
  std::vector<int32_t> releases;  // slots that nothing reads afterwards, whichever arm is taken
  bool is_tail_call = false;
  int32_t fork_width = 1;  // this call and those after it that may run side by side
};

// A stage or a local function, compiled. Its values live in a frame of slots, each of which is
// empty again after its last read. The parameters arrive in the first ones.
struct Routine {
  std::vector<Instruction> code;
  std::vector<Source> results;
  std::vector<int32_t> unread_parameters;
  int32_t slot_count = 0;
  bool is_recursive = false;
  bool keeps_state = false;
  bool may_run_long = false;  // it reaches a loop or a recursion
};

}  // namespace troupe::core
