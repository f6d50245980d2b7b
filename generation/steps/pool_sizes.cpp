#include "generation/steps/pool_sizes.hpp"

#include <algorithm>
#include <ranges>

#include "base/rounding.hpp"
#include "generation/steps/scheduler.hpp"
#include "graph/page_table.hpp"

namespace troupe::core {
namespace {

// What stays cached however little is in use, if there is room.
constexpr int64_t kCachedTokens = 16384;
// A slot is far larger than a page, and a sequence has only a few of them.
constexpr int64_t kTokensForASlot = 256;
constexpr int64_t kCachedSlots = 16;
// The state that is read, and the one that is written.
constexpr int64_t kSlotsInAStep = 2;
constexpr int64_t kMostTokensInAPool = int64_t{1} << 30;

}  // namespace

std::vector<PagePool::Size> PoolSizes::for_tokens(int64_t tokens) const {
  std::vector<PagePool::Size> sizes;
  for (const PoolKind& kind : kinds_) {
    int64_t pages = divide_up(tokens, kPageTokens);
    int64_t cached = kCachedTokens / kPageTokens;
    if (kind.is_recurrent) {
      cached = kCachedSlots;
      pages =
          std::clamp(tokens / kTokensForASlot, kSlotsInAStep, streams_ * kSlotsInAStep + cached);
    } else if (kind.window > 0) {
      // Neither end of what a step reads need be at that of a page.
      const int64_t each = (kind.window + Scheduler::kMostRows) / kPageTokens + 2;
      pages = std::min(pages, streams_ * each + cached);
    }
    sizes.push_back({static_cast<int32_t>(pages), static_cast<int32_t>(cached)});
  }
  return sizes;
}

bool PoolSizes::fit(int64_t tokens, std::span<const PageRoom> rooms, double share) const {
  const std::vector<PagePool::Size> sizes = for_tokens(tokens);
  return std::ranges::all_of(rooms, [&](const PageRoom& room) {
    double bytes = 0;
    for (size_t pool = 0; pool < room.page_bytes.size(); ++pool)
      bytes += room.page_bytes[pool] * sizes[pool].pages;
    return bytes == 0 || bytes <= share * room.bytes;
  });
}

int64_t PoolSizes::tokens_to_hold(int64_t context, std::span<const PageRoom> rooms) const {
  constexpr double kShareOfRoom = 0.5;
  const int64_t wanted =
      std::min((context + kPageTokens) * streams_ + kCachedTokens, kMostTokensInAPool);
  const auto more = std::views::iota(static_cast<int32_t>(context), static_cast<int32_t>(wanted));
  const auto fits = [&](int32_t tokens) { return fit(tokens + 1, rooms, kShareOfRoom); };
  return context + (std::ranges::partition_point(more, fits) - more.begin());
}

}  // namespace troupe::core
