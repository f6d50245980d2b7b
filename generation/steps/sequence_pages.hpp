#pragma once

#include <span>
#include <vector>

#include "generation/steps/page_pool.hpp"

namespace troupe::core {

// The hash of each full page of a sequence, in order.
using PrefixHashes = std::span<const PrefixHash>;

// The pages that one sequence holds in each of a replica's pools, for as long as this lives.
//
// Every layer takes steps in their order. So a step counts as computed once it is made: a later one
// may read the pages that it fills, or overwrite those that it has read.
class SequencePages {
 public:
  explicit SequencePages(std::span<PagePool> pools) : pools_(pools), held_(pools.size()) {}
  SequencePages(const SequencePages&) = delete;
  ~SequencePages();

  int64_t computed() const { return computed_; }

  // How many tokens could count as computed, by sharing cached pages.
  int64_t cached_tokens(PrefixHashes hashes) const;
  void adopt_cached(PrefixHashes hashes);

  // The pages of this pool that extend() would take. On trial, recurrent state is written to a
  // slot of its own.
  int64_t missing(size_t pool, int64_t end, bool is_trial = false) const;
  bool can_extend(int64_t end, bool is_trial) const;
  // For a step that computes the tokens up to `end`. Gives a PagedSequence's pages for each pool.
  std::vector<std::vector<int32_t>> extend(int64_t end, bool is_trial);
  // Keeps that step's tokens up to `end`. Recurrent state cannot go back, so then it keeps all or
  // none. Snapshots beyond `lasting` tokens are cached only until the next one is made.
  void settle(int64_t end, PrefixHashes hashes, int64_t lasting);

 private:
  struct Held {
    int64_t first_page = 0;
    std::vector<int32_t> pages;
  };

  void settle_pages(size_t pool, int64_t end, PrefixHashes hashes);
  void settle_slot(size_t pool, int64_t end, PrefixHashes hashes, int64_t lasting);
  void release_before(size_t pool, int64_t page);

  std::span<PagePool> pools_;
  std::vector<Held> held_;
  int64_t computed_ = 0;
  int64_t extended_to_ = 0;
};

}  // namespace troupe::core
