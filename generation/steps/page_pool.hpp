#pragma once

#include <list>
#include <map>
#include <optional>
#include <vector>

#include "base/content_hash.hpp"
#include "graph/step_form.hpp"

namespace troupe::core {

// Names all tokens of a sequence up to the end of one page.
using PrefixHash = ContentHash;

// Hands out the numbers of one pool's pages. A full page is cached: once nobody holds it, it can
// still be found by its prefix until it is the least recently used and its room is needed.
class PagePool {
 public:
  struct Size {
    int32_t pages;
    // Workers keep the memory of every page that was ever used. So rather than a fresh page, a
    // cached one is taken once those are this many, and twice as many as were ever held at once.
    int32_t least_cached;
  };

  PagePool(const PoolKind& kind, Size size) : kind_(kind), size_(size) {}

  const PoolKind& kind() const { return kind_; }
  int64_t held() const { return std::ssize(pages_) - std::ssize(free_) - std::ssize(cached_); }
  int64_t available() const { return size_.pages - held(); }

  // One must be available.
  int32_t take();
  void share(int32_t page);
  void release(int32_t page);
  // Frees it, if it is cached and nobody holds it.
  void evict(const PrefixHash& prefix);

  // The page is never written again, unless another has that name already.
  void name(int32_t page, const PrefixHash& prefix);
  bool is_named(int32_t page) const { return pages_[page].prefix.has_value(); }
  std::optional<int32_t> find(const PrefixHash& prefix) const;

 private:
  struct Page {
    int32_t holders = 0;
    std::optional<PrefixHash> prefix;
    std::list<int32_t>::iterator place;  // among the cached
  };

  void forget_name(int32_t page);

  PoolKind kind_;
  Size size_;
  std::vector<Page> pages_;  // those that were ever used
  std::vector<int32_t> free_;
  std::list<int32_t> cached_;  // the least recently used first
  std::map<PrefixHash, int32_t> by_prefix_;
  int64_t most_held_ = 0;
};

}  // namespace troupe::core
