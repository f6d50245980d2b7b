#include "generation/steps/sequence_pages.hpp"

#include <algorithm>
#include <ranges>

#include "base/rounding.hpp"
#include "graph/page_table.hpp"

namespace troupe::core {
namespace {

int64_t pages_for(int64_t tokens) {
  return divide_up(tokens, kPageTokens);
}

// Of those that the token at this position reads. A slot stands for the page that it ends.
int64_t first_page_read(const PoolKind& kind, int64_t position) {
  if (kind.is_recurrent) return (position - 1) / kPageTokens;
  return kind.window == 0 ? 0 : std::max<int64_t>(position + 1 - kind.window, 0) / kPageTokens;
}

}  // namespace

// From the end, which is thus evicted first: it is of no use without the start.
SequencePages::~SequencePages() {
  for (size_t pool = 0; pool < pools_.size(); ++pool)
    for (const int32_t page : std::views::reverse(held_[pool].pages))
      if (page != PagedSequence::kNoSlot) pools_[pool].release(page);
}

int64_t SequencePages::cached_tokens(PrefixHashes hashes) const {
  if (computed_ % kPageTokens != 0) return computed_;
  int64_t best = computed_;
  std::vector<int64_t> last_misses(pools_.size(), -1);
  for (int64_t page = computed_ / kPageTokens; page < std::ssize(hashes); ++page) {
    const int64_t end = (page + 1) * kPageTokens;
    bool is_enough = true;
    for (size_t pool = 0; pool < pools_.size(); ++pool) {
      const PoolKind& kind = pools_[pool].kind();
      if (!pools_[pool].find(hashes[page])) last_misses[pool] = page;
      if (last_misses[pool] < first_page_read(kind, end)) continue;
      if (kind == PoolKind()) return best;
      is_enough = false;
    }
    if (is_enough) best = end;
  }
  return best;
}

void SequencePages::adopt_cached(PrefixHashes hashes) {
  const int64_t end = cached_tokens(hashes);
  if (end == computed_) return;
  for (size_t pool = 0; pool < pools_.size(); ++pool) {
    Held& held = held_[pool];
    const int64_t first = first_page_read(pools_[pool].kind(), end);
    if (pools_[pool].kind().is_recurrent) held.first_page = first - 1;
    release_before(pool, first);
    for (int64_t page = held.first_page + std::ssize(held.pages); page < end / kPageTokens; ++page)
      pools_[pool].share(held.pages.emplace_back(pools_[pool].find(hashes[page]).value()));
  }
  computed_ = end;
}

int64_t SequencePages::missing(size_t pool, int64_t end, bool is_trial) const {
  const Held& held = held_[pool];
  if (!pools_[pool].kind().is_recurrent)
    return pages_for(end) - held.first_page - std::ssize(held.pages);
  return held.pages.empty() || is_trial || pools_[pool].is_named(held.pages[0]) ? 1 : 0;
}

bool SequencePages::can_extend(int64_t end, bool is_trial) const {
  for (size_t pool = 0; pool < pools_.size(); ++pool)
    if (missing(pool, end, is_trial) > pools_[pool].available()) return false;
  return true;
}

std::vector<std::vector<int32_t>> SequencePages::extend(int64_t end, bool is_trial) {
  std::vector<std::vector<int32_t>> tables;
  for (size_t pool = 0; pool < pools_.size(); ++pool) {
    std::vector<int32_t>& pages = held_[pool].pages;
    const bool is_recurrent = pools_[pool].kind().is_recurrent;
    const int64_t count = missing(pool, end, is_trial);
    if (is_recurrent && pages.empty()) pages.push_back(PagedSequence::kNoSlot);
    for (int64_t i = 0; i < count; ++i) pages.push_back(pools_[pool].take());
    tables.push_back(is_recurrent ? std::vector{pages.front(), pages.back()} : pages);
  }
  extended_to_ = end;
  return tables;
}

void SequencePages::settle(int64_t end, PrefixHashes hashes, int64_t lasting) {
  const auto is_recurrent = [](const PagePool& pool) { return pool.kind().is_recurrent; };
  if (end < extended_to_ && std::ranges::any_of(pools_, is_recurrent)) end = computed_;
  for (size_t pool = 0; pool < pools_.size(); ++pool) {
    if (is_recurrent(pools_[pool]))
      settle_slot(pool, end, hashes, lasting);
    else
      settle_pages(pool, end, hashes);
  }
  computed_ = end;
}

void SequencePages::settle_pages(size_t pool, int64_t end, PrefixHashes hashes) {
  Held& held = held_[pool];
  for (; held.first_page + std::ssize(held.pages) > pages_for(end); held.pages.pop_back())
    pools_[pool].release(held.pages.back());
  for (int64_t page = computed_ / kPageTokens; page < end / kPageTokens; ++page)
    pools_[pool].name(held.pages[page - held.first_page], hashes[page]);
  release_before(pool, first_page_read(pools_[pool].kind(), end));
}

void SequencePages::settle_slot(size_t pool, int64_t end, PrefixHashes hashes, int64_t lasting) {
  std::vector<int32_t>& slots = held_[pool].pages;
  const int32_t kept = end == computed_ ? slots.front() : slots.back();
  for (const int32_t slot : slots)
    if (slot != kept && slot != PagedSequence::kNoSlot) pools_[pool].release(slot);
  slots.assign(kept == PagedSequence::kNoSlot ? 0 : 1, kept);
  if (end == computed_ || end % kPageTokens != 0) return;

  const int64_t page = end / kPageTokens - 1;
  pools_[pool].name(kept, hashes[page]);
  if (page * kPageTokens > lasting) pools_[pool].evict(hashes[page - 1]);
}

void SequencePages::release_before(size_t pool, int64_t page) {
  Held& held = held_[pool];
  const auto end = held.pages.begin() + std::min(page - held.first_page, std::ssize(held.pages));
  for (const int32_t passed : std::ranges::subrange(held.pages.begin(), end))
    pools_[pool].release(passed);
  held.pages.erase(held.pages.begin(), end);
  held.first_page = page;
}

}  // namespace troupe::core
