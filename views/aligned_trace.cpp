#include "views/aligned_trace.hpp"

#include <algorithm>
#include <unordered_map>
#include <utility>

namespace troupe::core {
namespace {

std::unordered_map<uint64_t, AlignedTrace::Place> sends_by_flow(
    const std::vector<ProcessTrace>& processes) {
  std::unordered_map<uint64_t, AlignedTrace::Place> sends;
  for (size_t process = 0; process < processes.size(); ++process)
    for (size_t index = 0; index < processes[process].events.size(); ++index)
      if (const TraceEvent& event = processes[process].events[index];
          event.kind == TraceEvent::Kind::kSend)
        sends.emplace(event.figures.flow, AlignedTrace::Place{process, index});
  return sends;
}

// Replays the run: each process goes on until it meets a message that has not been sent yet. A
// send's time is then settled before its receipt's is.
std::vector<AlignedTrace::Arrow> pair_messages(std::vector<ProcessTrace>& processes) {
  const std::unordered_map<uint64_t, AlignedTrace::Place> sends = sends_by_flow(processes);
  std::vector<AlignedTrace::Arrow> arrows;
  std::vector<size_t> reached(processes.size());
  const auto pass = [&](size_t process) {
    const TraceEvent& event = processes[process].events[reached[process]];
    const auto found =
        event.kind == TraceEvent::Kind::kReceive ? sends.find(event.figures.flow) : sends.end();
    if (found == sends.end()) return true;
    const AlignedTrace::Place& send = found->second;
    if (send.event >= reached[send.process]) return false;
    const ProcessTrace& sender = processes[send.process];
    processes[process].clock.hold_back(event.start,
                                       sender.clock(sender.events[send.event].start) + 1);
    arrows.push_back({send, {process, reached[process]}});
    return true;
  };
  for (bool has_moved = true; std::exchange(has_moved, false);)
    for (size_t process = 0; process < processes.size(); ++process)
      for (; reached[process] < processes[process].events.size() && pass(process);
           ++reached[process])
        has_moved = true;
  return arrows;
}

}  // namespace

AlignedTrace::AlignedTrace(std::vector<ProcessTrace> recorded) : processes(std::move(recorded)) {
  for (ProcessTrace& process : processes)
    std::ranges::sort(process.events, {},
                      [](const TraceEvent& event) { return std::pair(event.start, -event.end); });
  arrows = pair_messages(processes);

  Nanoseconds origin = INT64_MAX;
  for (const ProcessTrace& process : processes)
    if (!process.events.empty()) origin = std::min(origin, process.clock(process.events[0].start));
  for (ProcessTrace& process : processes) {
    for (TraceEvent& event : process.events) {
      event.start = process.clock(event.start) - origin;
      event.end = process.clock(event.end) - origin;
    }
  }
}

}  // namespace troupe::core
