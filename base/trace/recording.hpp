#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

// What a process notes of its own work, for traces and profiles, as plain data.
namespace troupe::core {

using Nanoseconds = int64_t;

// A trace holds the first so many events of each process.
inline constexpr int64_t kMostTraceEvents = 200'000;

// Something that one thread did. Those of one thread nest.
struct TraceEvent {
  // The numbers cross the wire.
  enum class Kind : uint8_t { kKernel, kStage, kSend, kReceive, kRequest, kSetUp, kFailure };

  // Those that do not apply are zero.
  struct Figures {
    uint64_t request = 0;
    int64_t iteration = 0;
    int32_t unit = 0;
    uint64_t flow = 0;  // the same where a message is sent and where it is received
    int64_t bytes = 0;

    friend bool operator==(const Figures&, const Figures&) = default;
  };

  Kind kind;
  uint32_t thread;
  uint32_t name;  // these two are places among the texts
  uint32_t detail;
  Nanoseconds start;
  Nanoseconds end;
  Figures figures;

  friend bool operator==(const TraceEvent&, const TraceEvent&) = default;
};

struct OperatorTime {
  int64_t calls = 0;
  Nanoseconds time = 0;

  friend bool operator==(const OperatorTime&, const OperatorTime&) = default;
};

// These take in every event, also those for which there is no room.
struct TimeTotals {
  std::map<std::string, OperatorTime, std::less<>> operators;
  Nanoseconds busy = 0;  // with at least one stage running

  friend bool operator==(const TimeTotals&, const TimeTotals&) = default;
};

// What is to be recorded from now on.
struct RecordingTerms {
  bool is_on = false;
  int64_t room = 0;  // for events, those that are handed over with the answer included

  friend bool operator==(const RecordingTerms&, const RecordingTerms&) = default;
};

// What was recorded since the last one was taken, by the process's own clock.
struct Recording {
  uint64_t recorder = 0;  // a worker that comes back has another, and perhaps another clock
  Nanoseconds taken_at = 0;
  std::vector<std::string> texts;
  std::vector<TraceEvent> events;
  int64_t left_out = 0;    // events for which there was no room
  int64_t unfinished = 0;  // those that have begun, and will be in a later recording
  TimeTotals totals;

  friend bool operator==(const Recording&, const Recording&) = default;
};

}  // namespace troupe::core
