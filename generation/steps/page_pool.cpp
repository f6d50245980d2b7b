#include "generation/steps/page_pool.hpp"

#include <algorithm>
#include <stdexcept>

namespace troupe::core {

int32_t PagePool::take() {
  if (available() == 0) throw std::logic_error("a page was taken from a full pool");
  const bool caches_enough =
      !cached_.empty() &&
      std::ssize(cached_) >= std::max<int64_t>(size_.least_cached, 2 * most_held_);
  auto page = static_cast<int32_t>(pages_.size());
  if (!free_.empty()) {
    page = free_.back();
    free_.pop_back();
  } else if (page == size_.pages || caches_enough) {
    page = cached_.front();
    cached_.pop_front();
    forget_name(page);
  } else {
    pages_.emplace_back();
  }
  pages_[page].holders = 1;
  most_held_ = std::max(most_held_, held());
  return page;
}

void PagePool::share(int32_t page) {
  if (pages_[page].holders++ == 0) cached_.erase(pages_[page].place);
}

void PagePool::release(int32_t page) {
  if (--pages_[page].holders > 0) return;
  if (is_named(page))
    pages_[page].place = cached_.insert(cached_.end(), page);
  else
    free_.push_back(page);
}

void PagePool::evict(const PrefixHash& prefix) {
  const std::optional<int32_t> page = find(prefix);
  if (!page || pages_[*page].holders > 0) return;
  share(*page);
  forget_name(*page);
  release(*page);
}

void PagePool::name(int32_t page, const PrefixHash& prefix) {
  if (by_prefix_.try_emplace(prefix, page).second) pages_[page].prefix = prefix;
}

std::optional<int32_t> PagePool::find(const PrefixHash& prefix) const {
  const auto found = by_prefix_.find(prefix);
  return found == by_prefix_.end() ? std::nullopt : std::optional(found->second);
}

void PagePool::forget_name(int32_t page) {
  by_prefix_.erase(std::exchange(pages_[page].prefix, std::nullopt).value());
}

}  // namespace troupe::core
