#pragma once

#include <span>

#include "generation/steps/page_pool.hpp"
#include "graph/page_room.hpp"

namespace troupe::core {

// Turns a number of tokens, in all sequences together, into pages and bytes.
class PoolSizes {
 public:
  PoolSizes(std::vector<PoolKind> kinds, int64_t streams)
      : kinds_(std::move(kinds)), streams_(streams) {}

  // Enough for any one sequence of that length too.
  std::vector<PagePool::Size> for_tokens(int64_t tokens) const;

  // Whether those take no more than a share of each worker's room.
  bool fit(int64_t tokens, std::span<const PageRoom> rooms, double share) const;

  // At least one context, and room for every stream to have one as far as half the memory goes.
  int64_t tokens_to_hold(int64_t context, std::span<const PageRoom> rooms) const;

 private:
  std::vector<PoolKind> kinds_;
  int64_t streams_;
};

}  // namespace troupe::core
