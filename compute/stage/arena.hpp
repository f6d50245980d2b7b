#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>

#include "base/buffer.hpp"
#include "base/memory.hpp"

namespace troupe::core {

// The memory of one run of a segment. It is soon given back, so a large arena may use a block of
// any size that suffices. Shapes that change on every call then share one block, which grows to
// the largest of them.
class Arena {
 public:
  explicit Arena(size_t bytes);
  Arena(const Arena&) = delete;
  Arena& operator=(const Arena&) = delete;
  ~Arena();

  std::byte* data() const { return small_ ? small_->bytes().data() : block_.data(); }

 private:
  std::shared_ptr<Buffer> small_;
  std::optional<MemoryCharge> charge_;
  std::span<std::byte> block_;
};

}  // namespace troupe::core
