#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include "base/error.hpp"
#include "compute/stage/segment.hpp"
#include "graph/wiring.hpp"

namespace troupe::core {

class Recorder;

// Work is told how many arithmetic operations it may spend on the thread that it has been given.
using Work = std::function<void(double allowance)>;

// All that actors and their tasks can do to the world. Safe from any thread.
class Outbox : public std::enable_shared_from_this<Outbox> {
 public:
  virtual ~Outbox() = default;

  virtual void send(Packet packet) = 0;

  // On this thread once the handler has returned, with a small allowance: a thread's waking would
  // cost more than most stages of a loop's control.
  virtual void run_soon(Work work) = 0;
  // As a task of the pool, with no limit.
  virtual void run_in_pool(Work work) = 0;
  virtual int threads() const = 0;

  virtual void fail(RequestId request, const Error& error) = 0;
  // Calls `taken` once the reader has the value, and never if the request ends first.
  virtual void emit(RequestId request, int64_t index, Value value, std::function<void()> taken) = 0;
  virtual bool is_over(RequestId request) const = 0;
  virtual void count(const Tally& tally) = 0;
  // Null unless work is being timed.
  virtual Recorder* recorder() { return nullptr; }

  // The last arrow gets the value itself, so that its receiver may hold it alone.
  void send_along(const Arrows& arrows, const Tag& tag, Value value) {
    if (arrows.empty()) return;
    for (const Slot& slot : std::span(arrows).first(arrows.size() - 1)) send({tag, slot, value});
    send({tag, arrows.back(), std::move(value)});
  }
};

}  // namespace troupe::core
