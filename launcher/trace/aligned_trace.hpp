#pragma once

#include <string>
#include <vector>

#include "launcher/trace/clock_map.hpp"

namespace troupe::core {

// What one process has recorded, by its own clock.
struct ProcessTrace {
  std::string name;
  ClockMap clock;
  std::vector<std::string> texts;
  std::vector<TraceEvent> events;
  int64_t left_out = 0;
  bool was_lost = false;  // and its last events with it
};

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

// What the user should know is missing from it.
std::vector<std::string> gaps_in(const AlignedTrace& trace);

}  // namespace troupe::core
