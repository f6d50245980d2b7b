#include "cluster/entries_in_use.hpp"

namespace troupe::core {

std::shared_ptr<CacheEntry> EntriesInUse::share(std::shared_ptr<CacheEntry> entry) {
  const std::scoped_lock lock(mutex_);
  if (entries_.size() > next_sweep_) {
    std::erase_if(entries_, [](const auto& item) { return item.second.expired(); });
    next_sweep_ = 2 * entries_.size();
  }
  std::weak_ptr<CacheEntry>& shared = entries_[entry->key()];
  if (std::shared_ptr<CacheEntry> earlier = shared.lock()) return earlier;
  shared = entry;
  return entry;
}

std::shared_ptr<CacheEntry> EntriesInUse::find(const EntryKey& key, size_t bytes) {
  const std::scoped_lock lock(mutex_);
  const auto used = entries_.find(key);
  std::shared_ptr<CacheEntry> entry = used == entries_.end() ? nullptr : used->second.lock();
  return entry && entry->bytes().size() == bytes ? entry : nullptr;
}

}  // namespace troupe::core
