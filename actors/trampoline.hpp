#pragma once

#include <array>
#include <atomic>
#include <functional>
#include <memory>
#include <vector>

#include "actors/outbox.hpp"
#include "actors/routine.hpp"

namespace troupe::core {

// Runs a routine and the local functions that it calls: the trampoline. Frames are on the heap. It
// gives its thread up now and then, and whenever it has to wait.
class Trampoline : public std::enable_shared_from_this<Trampoline> {
 public:
  using OnReturn = std::function<void(std::vector<Value> results)>;

  // A failure goes to the outbox instead, and a request that is over just stops.
  static void start(std::shared_ptr<Outbox> outbox, const Tag& tag, UnitId stage,
                    const Routine& routine, std::vector<Value> arguments, OnReturn on_return);

  Trampoline(std::shared_ptr<Outbox> outbox, const Tag& tag, UnitId stage, OnReturn on_return);

 private:
  struct Frame {
    const Routine* routine;
    const Instruction* next;
    size_t base;  // of its slots
    int64_t iteration;
  };
  enum class Pause { kNone, kYield, kFork, kEmit, kReturned };

  void begin(const Routine& routine, std::vector<Value> arguments, int64_t iteration);
  Work continuation();
  void resume(double allowance);
  Pause run(double allowance);
  bool run_segment(const Instruction& instruction, Value* slots, double allowance);
  std::shared_ptr<const BoundSegment> find_bound(const Segment& segment, const Value* slots);
  const Instruction::Callee& pass_arguments(const Instruction& call, size_t base, size_t top);
  void call(const Instruction& instruction);
  void return_to_caller();
  void fork();
  void emit();
  void reserve_slots(size_t count);
  void report(const Error& error);

  std::shared_ptr<Outbox> outbox_;
  Tag tag_;  // these two of the stage that it runs, or was forked from
  UnitId stage_;
  OnReturn on_return_;
  std::vector<Frame> frames_;
  std::vector<Value> slots_;
  MemoryCharge charge_;
  int64_t depth_below_ = 0;  // frames of the trampolines that it was forked from

  Tally tally_;
  Recorder* recorder_ = nullptr;  // looked up each time that it gets a thread
  double spent_ = 0;              // since it last got a thread
  std::atomic<double> spent_in_all_{0};
  int32_t fork_budget_ = 0;
  std::atomic<int32_t> unfinished_forks_{0};

  // The bound segments used last, by segment number: a loop then takes no lock.
  struct Recent {
    const Segment* segment = nullptr;
    std::shared_ptr<const BoundSegment> bound;
  };
  std::array<Recent, 16> recent_;
};

}  // namespace troupe::core
