#pragma once

#include <memory>
#include <unordered_map>

#include "base/buffer.hpp"

namespace troupe::core {

// The bytes that one node holds of each page of a pool. Memory is taken when a page is first named,
// a few pages at a time. Which page holds what is for the scheduler alone to know.
class PageStore {
 public:
  // Where the parts of one page lie: one for each head.
  struct Page {
    std::byte* first;
    size_t stride;

    std::byte* part(int64_t index) const { return first + index * stride; }
  };

  // The sizes may not change from call to call. Zeros at first.
  Page page(int32_t number, int64_t parts, size_t part_bytes);

 private:
  std::byte* chunk(int32_t number);

  std::unordered_map<int32_t, std::shared_ptr<Buffer>> chunks_;
  size_t page_bytes_ = 0;
  int32_t pages_in_chunk_ = 0;
  // A sequence's next page is usually in the same chunk.
  std::byte* latest_chunk_ = nullptr;
  int32_t latest_first_ = 0;  // the number of its first page
};

}  // namespace troupe::core
