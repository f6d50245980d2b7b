#pragma once

#include <vector>

#include "base/trace/recorder.hpp"
#include "compute/stage/segment.hpp"

namespace troupe::core {

// The times of one run's kernels. The recorder gets them at the end, since noting one there takes
// longer than a small kernel does.
class KernelLog {
 public:
  // With no recorder, it does nothing.
  KernelLog(Recorder* recorder, size_t kernels) : recorder_(recorder) {
    if (recorder_ != nullptr) entries_.reserve(kernels);
  }

  Nanoseconds now() const { return recorder_ != nullptr ? clock_now() : 0; }
  void add(const Segment::Invocation* invocation, Nanoseconds start) {
    if (recorder_ != nullptr) entries_.push_back({invocation, start, clock_now()});
  }
  void hand_over() const {
    for (const auto& [invocation, start, end] : entries_) {
      const Node& node = *invocation->node;
      recorder_->add({TraceEvent::Kind::kKernel, to_string(node.operation), node.name}, start, end);
    }
  }

 private:
  struct Entry {
    const Segment::Invocation* invocation;
    Nanoseconds start;
    Nanoseconds end;
  };

  Recorder* recorder_;
  std::vector<Entry> entries_;
};

}  // namespace troupe::core
