#include "compute/loop_board.hpp"

#include <algorithm>
#include <span>
#include <utility>

#include "compute/spin_wait.hpp"

namespace troupe::core {
namespace {

constexpr int64_t kOneLeft = int64_t{1} << 32;
// For loops inside loops.
constexpr size_t kLoopsForEachThread = 4;

thread_local int32_t parts_of_last_loop = 0;

}  // namespace

LoopBoard::LoopBoard(int threads) : slots_(kLoopsForEachThread * threads) {}

void LoopBoard::run(const Loop& loop, FunctionRef<void()> on_posted) {
  Slot* const slot = take_slot();
  if (slot == nullptr) return (*loop.body)(0, loop.count);

  slot->loop = loop;
  slot->has_failed.store(false, std::memory_order_relaxed);
  slot->done_by_helpers.store(0, std::memory_order_relaxed);
  slot->claims = (loop.parts - 1) * kOneLeft;
  on_posted();

  int32_t own_parts = 0;
  do {
    slot->run_part(own_parts++);
  } while (slot->claims >= kOneLeft && slot->claims.fetch_sub(kOneLeft) >= kOneLeft);
  slot->await_helpers(loop.parts - own_parts);

  const std::exception_ptr failure = slot->has_failed ? std::exchange(slot->failure, {}) : nullptr;
  slot->is_taken.store(false, std::memory_order_release);
  parts_of_last_loop = loop.parts;
  if (failure) std::rethrow_exception(failure);
}

bool LoopBoard::has_work() const {
  return std::ranges::any_of(std::span(slots_).first(slots_ever_taken_),
                             [](const Slot& slot) { return slot.claims >= kOneLeft; });
}

bool LoopBoard::help() {
  for (Slot& slot : std::span(slots_).first(slots_ever_taken_)) {
    if (slot.claims < kOneLeft) continue;
    const int64_t before = slot.claims.fetch_add(1 - kOneLeft);
    if (before < kOneLeft) continue;
    slot.run_part(slot.loop.parts - 1 - before % kOneLeft);
    ++slot.done_by_helpers;
    slot.done_by_helpers.notify_one();
    return true;
  }
  return false;
}

int32_t LoopBoard::take_parts_of_last_loop() {
  return std::exchange(parts_of_last_loop, 0);
}

// The first that is free, so that helpers have few to watch.
LoopBoard::Slot* LoopBoard::take_slot() {
  for (size_t index = 0; index < slots_.size(); ++index) {
    Slot& slot = slots_[index];
    if (slot.is_taken || slot.is_taken.exchange(true)) continue;
    size_t ever = slots_ever_taken_;
    while (ever <= index && !slots_ever_taken_.compare_exchange_weak(ever, index + 1)) continue;
    return &slot;
  }
  return nullptr;
}

void LoopBoard::Slot::run_part(int64_t part) noexcept {
  try {
    if (!has_failed)
      (*loop.body)(loop.count* part / loop.parts, loop.count * (part + 1) / loop.parts);
  } catch (...) {
    if (!has_failed.exchange(true)) failure = std::current_exception();
  }
}

void LoopBoard::Slot::await_helpers(int32_t parts) const {
  if (spin_until([&] { return done_by_helpers == parts; })) return;
  for (int32_t done = done_by_helpers; done != parts; done = done_by_helpers)
    done_by_helpers.wait(done);
}

}  // namespace troupe::core
