#pragma once

#include <atomic>
#include <mutex>
#include <string_view>

#include "base/trace/recording.hpp"

namespace troupe::core {

// This machine's monotonic clock.
Nanoseconds clock_now();

// Notes what one process does for one launcher. It is off until told otherwise. Safe from any
// thread.
class Recorder {
 public:
  struct Note {
    TraceEvent::Kind kind;
    std::string_view name;
    std::string_view detail;
    TraceEvent::Figures figures;
  };

  Recorder();

  // Whoever has work to note asks this once, and then passes the pointer on.
  Recorder* if_on() { return is_on_.load(std::memory_order_relaxed) ? this : nullptr; }

  // An event from `start` to `end`, on this thread.
  void add(const Note& note, Nanoseconds start, Nanoseconds end);
  void add_failure(std::string_view reason, uint64_t request = 0);
  // Never zero, and as good as certainly no other process's.
  uint64_t new_flow() { return id_ + ++flows_; }

  Recording take(const RecordingTerms& terms);

 private:
  friend class TraceSpan;

  Nanoseconds begin(TraceEvent::Kind kind);
  void end(const Note& note, Nanoseconds start);
  void keep(const Note& note, Nanoseconds start, Nanoseconds end);
  uint32_t place_of(std::string_view text);

  const uint64_t id_;
  std::atomic<bool> is_on_{false};
  std::atomic<uint64_t> flows_{0};

  std::mutex mutex_;
  Recording recording_;
  std::map<std::string, uint32_t, std::less<>> places_;  // among the recording's texts
  int64_t room_ = 0;
  int64_t unfinished_ = 0;
  int64_t running_stages_ = 0;
  Nanoseconds busy_since_ = 0;
};

// An event that lasts as long as this does. With no recorder, it does nothing.
class TraceSpan {
 public:
  // The note's texts must outlive it.
  TraceSpan(Recorder* recorder, const Recorder::Note& note) : recorder_(recorder), note_(note) {
    if (recorder_ != nullptr) start_ = recorder_->begin(note.kind);
  }
  TraceSpan(const TraceSpan&) = delete;
  TraceSpan& operator=(const TraceSpan&) = delete;
  ~TraceSpan() {
    if (recorder_ != nullptr) recorder_->end(note_, start_);
  }

  TraceEvent::Figures& figures() { return note_.figures; }

 private:
  Recorder* recorder_;
  Recorder::Note note_;
  Nanoseconds start_ = 0;
};

}  // namespace troupe::core
