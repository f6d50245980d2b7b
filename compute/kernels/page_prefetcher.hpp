#pragma once

#include "compute/kernels/page_loops.hpp"

namespace troupe::core {

// Fetches pages into the second-level cache a little at a time, so that memory and arithmetic are
// busy together. The processor's own guesses fail, since pages lie anywhere.
class PagePrefetcher {
 public:
  // The work that it keeps pace with reads each of its own bytes `passes` times.
  PagePrefetcher(const PageFormat& format, HeadPages pages, int64_t passes)
      : pages_(pages), page_bytes_(format.bytes()), bytes_for_a_line_(passes * kLineBytes) {}

  void keep_pace(int64_t bytes_read) {
    for (earned_ += bytes_read; earned_ > 0 && !pages_.empty(); earned_ -= bytes_for_a_line_)
      fetch_line();
  }
  void finish() {
    while (!pages_.empty()) fetch_line();
  }

 private:
  static constexpr int64_t kLineBytes = 64;

  void fetch_line() {
    __builtin_prefetch(pages_.front() + offset_, 0, 2);
    offset_ += kLineBytes;
    if (offset_ < page_bytes_) return;
    offset_ = 0;
    pages_ = pages_.subspan(1);
  }

  HeadPages pages_;
  int64_t page_bytes_;
  int64_t bytes_for_a_line_;
  int64_t offset_ = 0;
  int64_t earned_ = 0;
};

}  // namespace troupe::core
