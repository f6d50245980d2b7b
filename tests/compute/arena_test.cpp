#include "compute/stage/arena.hpp"

#include <gtest/gtest.h>

namespace troupe::core {
namespace {

constexpr size_t kMebibyte = 1 << 20;

TEST(Arena, CountsWhatItAsksForWhicheverBlockItGets) {
  const int64_t before = live_bytes();
  for (const size_t bytes : {16 * kMebibyte, 4 * kMebibyte, 32 * kMebibyte}) {
    const Arena arena(bytes);
    arena.data()[bytes - 1] = std::byte{1};
    EXPECT_EQ(live_bytes() - before, bytes);
  }
}

#ifndef __SANITIZE_ADDRESS__
TEST(Arena, SmallerOnesUseTheBlockOfALargerOne) {
  Arena(48 * kMebibyte).data()[40 * kMebibyte] = std::byte{7};
  // A fresh mapping would hold zeros.
  EXPECT_EQ(Arena(41 * kMebibyte).data()[40 * kMebibyte], std::byte{7});
}
#endif

}  // namespace
}  // namespace troupe::core
