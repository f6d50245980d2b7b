#include "compute/stage/arena_planner.hpp"

#include <algorithm>

#include "base/buffer.hpp"
#include "base/error.hpp"
#include "base/memory.hpp"
#include "base/rounding.hpp"

namespace troupe::core {
namespace {

size_t padded(size_t bytes) {
  return round_up(bytes, Buffer::kAlignment);
}

}  // namespace

// The lowest gap that fits: memory that was just in use is still in the cache.
size_t ArenaPlanner::take(size_t bytes) {
  bytes = padded(bytes);
  const auto gap = std::ranges::find_if(gaps_, [&](const auto& candidate) {
    return candidate.second >= bytes || candidate.first + candidate.second == size_;
  });
  size_t offset = size_;
  if (gap != gaps_.end()) {
    offset = gap->first;
    if (gap->second > bytes) gaps_.emplace(offset + bytes, gap->second - bytes);
    gaps_.erase(gap);
  }
  size_ = std::max(size_, offset + bytes);
  if (std::cmp_greater(size_, memory_limit()))
    throw LimitError("its output of {} bytes would pass the memory limit of {}", bytes,
                     memory_limit());
  return offset;
}

void ArenaPlanner::give_back(size_t offset, size_t bytes) {
  auto gap = gaps_.emplace(offset, padded(bytes)).first;
  if (gap != gaps_.begin() && std::prev(gap)->first + std::prev(gap)->second == offset) --gap;
  for (auto next = std::next(gap); next != gaps_.end() && next->first == gap->first + gap->second;
       next = gaps_.erase(next))
    gap->second += next->second;
}

}  // namespace troupe::core
