#include "base/buffer.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <deque>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/error.hpp"
#include "base/memory.hpp"
#include "base/rounding.hpp"
#include "base/this_process.hpp"

namespace troupe::core {
namespace {

// Large blocks that were freed lately, oldest first. malloc would hand them back to the system.
class BlockPool {
 public:
  static constexpr size_t kSmallestBlock = 64 << 10;

  // Eight sizes to a doubling, so that a slowly growing tensor finds its last block again.
  static size_t block_size_for(size_t bytes) {
    const size_t step = std::bit_floor(bytes) / 8;
    return round_up(bytes, step);
  }

  std::span<std::byte> take(size_t bytes) {
    {
      const std::scoped_lock lock(mutex_);
      auto best = idle_.end();
      for (auto block = idle_.end(); block != idle_.begin();) {
        if (!serves((--block)->size(), bytes)) continue;
        if (best == idle_.end() || block->size() < best->size()) best = block;
        if (best->size() == bytes) break;
      }
      if (best != idle_.end()) {
        const std::span<std::byte> found = *best;
        idle_.erase(best);
        idle_bytes_ -= found.size();
        return found;
      }
      // The new block will do the work of these.
      std::erase_if(idle_, [&](std::span<std::byte> block) {
        if (!serves(bytes, block.size())) return false;
        munmap(block.data(), block.size());
        idle_bytes_ -= block.size();
        return true;
      });
    }
    void* fresh = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (fresh == MAP_FAILED) throw LimitError("the system refused {} bytes of memory", bytes);
    if (bytes >= kHugeBlock) madvise(fresh, bytes, MADV_HUGEPAGE);
    return {static_cast<std::byte*>(fresh), bytes};
  }

  void give_back(std::span<std::byte> block) {
    const size_t most_bytes = std::min<size_t>(kMostIdleBytes, memory_limit() / 16);
    const std::scoped_lock lock(mutex_);
    idle_.push_back(block);
    idle_bytes_ += block.size();
    while (idle_bytes_ > most_bytes || idle_.size() > kMostIdleBlocks) {
      munmap(idle_.front().data(), idle_.front().size());
      idle_bytes_ -= idle_.front().size();
      idle_.pop_front();
    }
  }

 private:
  static constexpr size_t kLeastShared = 1 << 20;
  static constexpr size_t kHugeBlock = 4 << 20;
  static constexpr size_t kMostIdleBytes = 256 << 20;
  static constexpr size_t kMostIdleBlocks = 256;

  // A block for each large size would add up to many times the largest, where sizes keep changing.
  static bool serves(size_t block, size_t wanted) {
    return block == wanted || (wanted >= kLeastShared && block > wanted && block <= 2 * wanted);
  }

  std::mutex mutex_;
  std::deque<std::span<std::byte>> idle_;
  size_t idle_bytes_ = 0;
};

// Kernels take scratch memory on all threads at once, so each core keeps its latest few blocks to
// itself. Only a thread that has just moved to another core can find the lock taken.
class alignas(2 * Buffer::kAlignment) CoreBlocks {
 public:
  static CoreBlocks& of_this_core() {
    struct AllCores {
      std::vector<CoreBlocks> cores = std::vector<CoreBlocks>(sysconf(_SC_NPROCESSORS_CONF));
    };
    std::vector<CoreBlocks>& cores = of_this_process<AllCores>().cores;
    return cores[sched_getcpu() % cores.size()];
  }

  std::span<std::byte> take(size_t bytes) {
    std::unique_lock lock(mutex_);
    const auto found = std::ranges::find(idle_, bytes, &std::span<std::byte>::size);
    if (found != idle_.end()) {
      std::rotate(found, found + 1, idle_.end());
      return std::exchange(idle_.back(), {});
    }
    lock.unlock();
    return of_this_process<BlockPool>().take(bytes);
  }

  void give_back(std::span<std::byte> block) {
    if (block.size() <= kLargestBlock) {
      const std::scoped_lock lock(mutex_);
      std::swap(block, idle_.back());
      std::rotate(idle_.begin(), idle_.end() - 1, idle_.end());
    }
    if (!block.empty()) of_this_process<BlockPool>().give_back(block);
  }

 private:
  static constexpr size_t kLargestBlock = 1 << 20;

  std::mutex mutex_;
  std::array<std::span<std::byte>, 6> idle_;  // the latest first, and empty ones last
};

class PooledBuffer final : public Buffer {
 public:
  explicit PooledBuffer(size_t bytes) : Buffer(true), charge_(BlockPool::block_size_for(bytes)) {
    block_ = CoreBlocks::of_this_core().take(charge_.bytes());
    bytes_ = block_.first(charge_.bytes());
  }
  ~PooledBuffer() override { CoreBlocks::of_this_core().give_back(block_); }

 private:
  MemoryCharge charge_;
  std::span<std::byte> block_;
};

class HeapBuffer final : public Buffer {
 public:
  // Aligns by hand because aligned_alloc bypasses malloc's per-thread cache.
  explicit HeapBuffer(size_t bytes)
      : Buffer(true),
        charge_(bytes),
        block_(std::make_unique_for_overwrite<std::byte[]>(bytes + kAlignment)) {
    void* start = block_.get();
    size_t room = bytes + kAlignment;
    bytes_ = {static_cast<std::byte*>(std::align(kAlignment, bytes, start, room)), bytes};
  }

 private:
  MemoryCharge charge_;
  std::unique_ptr<std::byte[]> block_;
};

// With no slack and no reuse, so that AddressSanitizer sees an overrun by a single element.
class ExactBuffer final : public Buffer {
 public:
  explicit ExactBuffer(size_t bytes) : Buffer(true), charge_(bytes) {
    bytes_ = {static_cast<std::byte*>(operator new(bytes, std::align_val_t{kAlignment})), bytes};
  }
  ~ExactBuffer() override { operator delete(bytes_.data(), std::align_val_t{kAlignment}); }

 private:
  MemoryCharge charge_;
};

class StringBuffer final : public Buffer {
 public:
  explicit StringBuffer(size_t count)
      : Buffer(true), charge_(count * sizeof(std::string)), strings_(count) {
    bytes_ = std::as_writable_bytes(std::span(strings_));
  }

 private:
  MemoryCharge charge_;
  std::vector<std::string> strings_;
};

class BorrowedBuffer final : public Buffer {
 public:
  BorrowedBuffer(std::span<const std::byte> bytes, std::shared_ptr<const void> owner)
      : Buffer(false), owner_(std::move(owner)) {
    bytes_ = {const_cast<std::byte*>(bytes.data()), bytes.size()};
  }

 private:
  std::shared_ptr<const void> owner_;
};

}  // namespace

std::shared_ptr<Buffer> Buffer::allocate(size_t bytes) {
#ifdef __SANITIZE_ADDRESS__
  return std::make_shared<ExactBuffer>(bytes);
#endif
  if (bytes >= BlockPool::kSmallestBlock) return std::make_shared<PooledBuffer>(bytes);
  return std::make_shared<HeapBuffer>(bytes);
}

std::shared_ptr<Buffer> Buffer::allocate_strings(size_t count) {
  return std::make_shared<StringBuffer>(count);
}

std::shared_ptr<Buffer> Buffer::borrow(std::span<const std::byte> bytes,
                                       std::shared_ptr<const void> owner) {
  return std::make_shared<BorrowedBuffer>(bytes, std::move(owner));
}

}  // namespace troupe::core
