#include "views/aligned_trace.hpp"

#include <gmock/gmock.h>

namespace troupe::core {
namespace {

using EventKind = TraceEvent::Kind;
using testing::ElementsAre;

TEST(AlignedTrace, HoldsBackAReceiverWhoseClockIsKnownTooRoughly) {
  const auto event = [](EventKind kind, Nanoseconds start, uint64_t flow) {
    return TraceEvent{kind, 0, 0, 0, start, start + 5, {.flow = flow}};
  };
  std::vector<ProcessTrace> recorded(3);
  recorded[2].events = {event(EventKind::kSend, 100, 1), event(EventKind::kReceive, 200, 9)};
  recorded[1].events = {event(EventKind::kSend, 60, 2), event(EventKind::kReceive, 50, 1)};
  recorded[0].events = {event(EventKind::kKernel, 0, 0), event(EventKind::kReceive, 70, 2)};
  const AlignedTrace trace(std::move(recorded));
  std::vector<std::pair<Nanoseconds, Nanoseconds>> arrows;
  for (const auto& [send, receipt] : trace.arrows) {
    arrows.emplace_back(trace[send].start, trace[receipt].start);
    EXPECT_EQ(trace[receipt].end - trace[receipt].start, 5);
  }
  EXPECT_THAT(arrows, ElementsAre(std::pair(100, 101), std::pair(111, 112)));
}

}  // namespace
}  // namespace troupe::core
