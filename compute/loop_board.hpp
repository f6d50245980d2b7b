#pragma once

#include <atomic>
#include <cstdint>
#include <exception>
#include <vector>

#include "base/function_ref.hpp"

namespace troupe::core {

// Where threads post their parallel loops, and idle threads take parts of them, without a lock. A
// loop never waits for a helper to arrive: its owner runs every part that nobody has taken.
class LoopBoard {
 public:
  struct Loop {
    int64_t count;
    int32_t parts;
    const FunctionRef<void(int64_t, int64_t)>* body;
  };

  explicit LoopBoard(int threads);

  // Posts the loop, calls `on_posted`, and returns once all parts are done. If any throws, so does
  // this.
  void run(const Loop& loop, FunctionRef<void()> on_posted);

  bool has_work() const;
  // Runs one part of somebody's loop, and says whether there was one.
  bool help();

  // Of the last loop that this thread posted on any board, or 0 if it has posted none since it
  // asked.
  static int32_t take_parts_of_last_loop();

 private:
  // Processors fetch cache lines in pairs.
  static constexpr size_t kApart = 128;

  // The owner takes parts from the front and helpers from the back, so that a thread tends to meet
  // the same rows in one loop after another, and finds them in its own cache.
  struct Slot {
    // The parts that are left, times kOneLeft, plus those that helpers have taken. One addition
    // claims a part, and the rest of the slot stays as it is until that part is done.
    alignas(kApart) std::atomic<int64_t> claims = 0;
    Loop loop{};
    std::atomic<bool> has_failed = false;
    std::exception_ptr failure;
    alignas(kApart) std::atomic<int32_t> done_by_helpers = 0;
    alignas(kApart) std::atomic<bool> is_taken = false;

    void run_part(int64_t part) noexcept;
    void await_helpers(int32_t parts) const;
  };

  Slot* take_slot();

  std::vector<Slot> slots_;
  std::atomic<size_t> slots_ever_taken_ = 0;
};

}  // namespace troupe::core
