#pragma once

#include <memory>
#include <span>

#include "base/content_hash.hpp"
#include "base/mapped_file.hpp"
#include "base/tensor.hpp"
#include "cluster/cache_folder.hpp"

namespace troupe::core {

// What the bytes of an entry are named by.
struct EntryKey {
  enum class Kind : uint32_t { kContent, kRecipe };

  Kind kind;
  ContentHash hash;

  friend auto operator<=>(const EntryKey&, const EntryKey&) = default;
};

// The bytes of one weight, read-only: a mapped file of the cache, or else memory.
class CacheEntry final : public Buffer {
 public:
  // Null unless the folder has the whole entry, as it was written.
  static std::shared_ptr<CacheEntry> open(const CacheFolder& folder, const EntryKey& key);

  // `bytes` lie in `holder`.
  CacheEntry(const EntryKey& key, std::shared_ptr<Buffer> holder, std::span<const std::byte> bytes);

  const EntryKey& key() const { return key_; }
  const Buffer* holder() const { return holder_.get(); }

 private:
  EntryKey key_;
  std::shared_ptr<Buffer> holder_;
};

// Writes an entry to the folder, or to memory from the moment that the disk refuses.
class EntryWriter {
 public:
  // Throws a LimitError if there is room in neither.
  EntryWriter(CacheFolder& folder, const EntryKey& key, size_t size);

  size_t missing_bytes() const { return size_ - written_; }
  void append(std::span<const std::byte> bytes);
  std::shared_ptr<CacheEntry> finish();

 private:
  void move_to_memory();

  EntryKey key_;
  size_t size_;
  size_t written_ = 0;
  std::unique_ptr<CacheFolder::Draft> draft_;
  std::shared_ptr<Buffer> memory_;
};

// The file that a tensor's elements lie in, be it a model's or an entry's; null if there is none.
const MappedFile* file_behind(const Tensor& tensor);

}  // namespace troupe::core
