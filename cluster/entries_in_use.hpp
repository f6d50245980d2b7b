#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "cluster/cache_entry.hpp"

namespace troupe::core {

// The cache entries that somebody in this process holds, so that each is mapped once. Thread-safe.
class EntriesInUse {
 public:
  // The one with this key that is held already, or else this one.
  std::shared_ptr<CacheEntry> share(std::shared_ptr<CacheEntry> entry);
  // Null if none of that size is held.
  std::shared_ptr<CacheEntry> find(const EntryKey& key, size_t bytes);

 private:
  std::mutex mutex_;
  std::map<EntryKey, std::weak_ptr<CacheEntry>> entries_;
  size_t next_sweep_ = 0;  // the size of entries_ at which its dead ones go
};

}  // namespace troupe::core
