#include "base/trace/clock_map.hpp"

#include <gmock/gmock.h>

namespace troupe::core {
namespace {

TEST(ClockMap, GoesByTheBestReadingsAndFollowsDrift) {
  constexpr Nanoseconds kSecond = 1'000'000'000;
  struct Case {
    const char* why;
    std::vector<ClockReading> readings;
    Nanoseconds local;
    Nanoseconds want;
  };
  const Case cases[] = {
      {"no reading", {}, 7, 7},
      {"the middle of the round trip", {{100, 120, 5000}}, 5010, 120},
      {"before any reading", {{100, 120, 5000}}, 4990, 100},
      {"a quicker trip replaces", {{0, 90, 4900}, {100, 120, 5000}}, 4900, 10},
      {"a slower one is ignored", {{100, 120, 5000}, {200, 900, 5110}}, 5110, 220},
      {"drift is shared out",
       {{0, 20, 10}, {kSecond, kSecond + 20, kSecond - 990}},
       kSecond / 2 - 490,
       kSecond / 2 + 10},
      {"a clock that goes back is not believed",
       {{0, 20, 500}, {kSecond, kSecond + 2, 9}},
       500,
       10},
  };
  for (const Case& c : cases) {
    ClockMap clock;
    for (const ClockReading& reading : c.readings) clock.add(reading);
    EXPECT_EQ(clock(c.local), c.want) << c.why;
  }
}

}  // namespace
}  // namespace troupe::core
