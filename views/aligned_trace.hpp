#pragma once

#include <vector>

#include "base/trace/process_trace.hpp"

namespace troupe::core {

// The events of all processes, by one clock that starts at zero.
struct AlignedTrace {
  struct Place {
    size_t process;
    size_t event;
  };
  struct Arrow {
    Place send;
    Place receipt;
  };

  // Each process's events are put in the order of their starts, outer ones first. Where clocks are
  // known too roughly for a message to arrive after it left, its receiver is held back.
  explicit AlignedTrace(std::vector<ProcessTrace> recorded);

  const TraceEvent& operator[](const Place& place) const {
    return processes[place.process].events[place.event];
  }

  std::vector<ProcessTrace> processes;  // the launcher first
  std::vector<Arrow> arrows;            // the messages of which both ends were recorded
};

}  // namespace troupe::core
