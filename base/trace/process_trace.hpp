#pragma once

#include <string>
#include <vector>

#include "base/trace/clock_map.hpp"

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

}  // namespace troupe::core
