#include "compute/stage/arena.hpp"

#include <algorithm>
#include <mutex>
#include <vector>

#include <sys/mman.h>

#include "base/error.hpp"
#include "base/rounding.hpp"
#include "base/this_process.hpp"

namespace troupe::core {
namespace {

constexpr size_t kHugePageBytes = 2 << 20;

class IdleArenas {
 public:
  // The smallest that suffices, or else the largest, or else none.
  std::span<std::byte> take(size_t bytes) {
    const std::scoped_lock lock(mutex_);
    if (blocks_.empty()) return {};
    const auto block = std::min(first_with(bytes), blocks_.end() - 1);
    const std::span<std::byte> found = *block;
    blocks_.erase(block);
    bytes_ -= found.size();
    return found;
  }

  void give_back(std::span<std::byte> block) {
    constexpr size_t kMostIdleBytes = 256 << 20;
    const size_t most_bytes = std::min<size_t>(kMostIdleBytes, memory_limit() / 16);
    const std::scoped_lock lock(mutex_);
    blocks_.insert(first_with(block.size()), block);
    bytes_ += block.size();
    while (bytes_ > most_bytes) {
      munmap(blocks_.back().data(), blocks_.back().size());
      bytes_ -= blocks_.back().size();
      blocks_.pop_back();
    }
  }

 private:
  std::vector<std::span<std::byte>>::iterator first_with(size_t bytes) {
    return std::ranges::lower_bound(blocks_, bytes, {}, &std::span<std::byte>::size);
  }

  std::mutex mutex_;
  std::vector<std::span<std::byte>> blocks_;  // by size
  size_t bytes_ = 0;
};

}  // namespace

Arena::Arena(size_t bytes) {
  if (bytes < kHugePageBytes) {
    if (bytes > 0) small_ = Buffer::allocate(bytes);
    return;
  }
  charge_.emplace(bytes);
  block_ = of_this_process<IdleArenas>().take(bytes);
  if (block_.size() >= bytes) return;
  if (!block_.empty()) munmap(block_.data(), block_.size());
  bytes = round_up(bytes, kHugePageBytes);
  void* fresh = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (fresh == MAP_FAILED) throw LimitError("the system refused {} bytes of memory", bytes);
  madvise(fresh, bytes, MADV_HUGEPAGE);
  block_ = {static_cast<std::byte*>(fresh), bytes};
}

Arena::~Arena() {
  if (!block_.empty()) of_this_process<IdleArenas>().give_back(block_);
}

}  // namespace troupe::core
