#include "base/backoff.hpp"

#include <gtest/gtest.h>

namespace troupe::core {
namespace {

TEST(Backoff, DoublesUpToItsLimitAndStartsAgainAfterAnAttemptThatLasted) {
  using std::chrono::milliseconds;
  Backoff backoff(milliseconds(10), milliseconds(50));
  const std::pair<int, int> steps[] = {{0, 10}, {0, 20},  {50, 40}, {0, 50},
                                       {0, 50}, {51, 10}, {0, 20}};
  for (const auto& [attempt, want] : steps)
    EXPECT_EQ(backoff.pause_after(milliseconds(attempt)).count(), want);
}

}  // namespace
}  // namespace troupe::core
