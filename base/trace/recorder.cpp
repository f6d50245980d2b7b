#include "base/trace/recorder.hpp"

#include <algorithm>
#include <chrono>
#include <utility>

#include "base/random_id.hpp"

namespace troupe::core {
namespace {

uint32_t number_of_this_thread() {
  static std::atomic<uint32_t> threads{0};
  thread_local const uint32_t number = threads++;
  return number;
}

}  // namespace

Nanoseconds clock_now() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

// The top bit stays clear, so that flows which count on from it never wrap to zero.
Recorder::Recorder() : id_(random_id() % INT64_MAX + 1) {}

void Recorder::add(const Note& note, Nanoseconds start, Nanoseconds end) {
  const std::scoped_lock lock(mutex_);
  keep(note, start, end);
}

void Recorder::add_failure(std::string_view reason, uint64_t request) {
  if (if_on() == nullptr) return;
  const Nanoseconds now = clock_now();
  add({TraceEvent::Kind::kFailure, "failure", reason, {request}}, now, now);
}

Recording Recorder::take(const RecordingTerms& terms) {
  const std::scoped_lock lock(mutex_);
  Recording taken = std::exchange(recording_, {});
  taken.recorder = id_;
  taken.taken_at = clock_now();
  taken.unfinished = unfinished_;
  if (running_stages_ > 0)
    taken.totals.busy += taken.taken_at - std::exchange(busy_since_, taken.taken_at);
  places_.clear();
  room_ = std::clamp<int64_t>(terms.room, 0, kMostTraceEvents) - std::ssize(taken.events);
  is_on_ = terms.is_on;
  return taken;
}

Nanoseconds Recorder::begin(TraceEvent::Kind kind) {
  const std::scoped_lock lock(mutex_);
  const Nanoseconds now = clock_now();
  ++unfinished_;
  if (kind == TraceEvent::Kind::kStage && running_stages_++ == 0) busy_since_ = now;
  return now;
}

void Recorder::end(const Note& note, Nanoseconds start) {
  const std::scoped_lock lock(mutex_);
  const Nanoseconds now = clock_now();
  --unfinished_;
  if (note.kind == TraceEvent::Kind::kStage && --running_stages_ == 0)
    recording_.totals.busy += now - busy_since_;
  keep(note, start, now);
}

void Recorder::keep(const Note& note, Nanoseconds start, Nanoseconds end) {
  try {
    if (note.kind == TraceEvent::Kind::kKernel) {
      auto& operators = recording_.totals.operators;
      auto total = operators.find(note.name);
      if (total == operators.end()) total = operators.emplace(note.name, OperatorTime()).first;
      ++total->second.calls;
      total->second.time += end - start;
    }
    if (std::ssize(recording_.events) < room_)
      recording_.events.push_back({note.kind, number_of_this_thread(), place_of(note.name),
                                   place_of(note.detail), start, end, note.figures});
    else
      ++recording_.left_out;
  } catch (const std::bad_alloc&) {
    // Destructors get here, and a request must not fail for its trace's sake.
    ++recording_.left_out;
  }
}

uint32_t Recorder::place_of(std::string_view text) {
  constexpr size_t kLongestText = 400;
  text = text.substr(0, kLongestText);
  if (const auto found = places_.find(text); found != places_.end()) return found->second;
  recording_.texts.emplace_back(text);
  return places_.emplace(text, recording_.texts.size() - 1).first->second;
}

}  // namespace troupe::core
