#pragma once

#include <vector>

#include "base/trace/recording.hpp"

namespace troupe::core {

// A process read its clock at some time while the launcher waited for it to.
struct ClockReading {
  Nanoseconds asked;  // these two by the launcher's clock
  Nanoseconds answered;
  Nanoseconds read;

  // The most by which the middle of the round trip misses the time of the reading.
  Nanoseconds error() const { return (answered - asked) / 2; }
  Nanoseconds offset() const { return asked + error() - read; }
};

// Turns the times of one process into the launcher's. It never turns time back, so events that
// nest still do. With no readings, the clocks are taken to be the same.
class ClockMap {
 public:
  // Readings come in order. Clocks drift, so it keeps each that is the best for some time.
  void add(const ClockReading& reading);
  // From `local` on, nothing is before `earliest`. Calls come in the order of `local`.
  void hold_back(Nanoseconds local, Nanoseconds earliest);

  Nanoseconds operator()(Nanoseconds local) const;
  // Of the worst reading that it goes by.
  Nanoseconds error() const;

 private:
  struct Hold {
    Nanoseconds local;
    Nanoseconds earliest;
  };

  Nanoseconds offset_at(Nanoseconds local) const;

  std::vector<ClockReading> readings_;
  std::vector<Hold> holds_;
};

}  // namespace troupe::core
