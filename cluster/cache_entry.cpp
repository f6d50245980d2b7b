#include "cluster/cache_entry.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include <sys/mman.h>

#include "base/error.hpp"
#include "base/memory.hpp"

namespace troupe::core {
namespace {

constexpr uint32_t kEntryFormat = 1;

// It follows the elements, so that they start on a page, and a file that was cut short lacks it.
struct Trailer {
  uint32_t format = kEntryFormat;
  EntryKey key;
  uint64_t size;

  friend bool operator==(const Trailer&, const Trailer&) = default;
};

std::string entry_name(const EntryKey& key) {
  return fmt::format("{}.{}{}", key.hash,
                     key.kind == EntryKey::Kind::kContent ? "weight" : "derived", kEntryFormat);
}

std::shared_ptr<CacheEntry> entry_in(const std::shared_ptr<MappedFile>& file, const EntryKey& key) {
  if (!file || file->bytes().size() < sizeof(Trailer)) return nullptr;
  const auto elements = file->bytes().first(file->bytes().size() - sizeof(Trailer));
  // Where the file system can, this reads the file back in huge pages.
  madvise(file->bytes().data(), file->bytes().size(), MADV_HUGEPAGE);
  Trailer trailer{};
  std::memcpy(&trailer, elements.data() + elements.size(), sizeof trailer);
  if (trailer != Trailer{.key = key, .size = elements.size()}) return nullptr;
  return std::make_shared<CacheEntry>(key, file, elements);
}

}  // namespace

std::shared_ptr<CacheEntry> CacheEntry::open(const CacheFolder& folder, const EntryKey& key) {
  return entry_in(folder.open_published(entry_name(key)), key);
}

CacheEntry::CacheEntry(const EntryKey& key, std::shared_ptr<Buffer> holder,
                       std::span<const std::byte> bytes)
    : Buffer(false), key_(key), holder_(std::move(holder)) {
  bytes_ = {const_cast<std::byte*>(bytes.data()), bytes.size()};
}

EntryWriter::EntryWriter(CacheFolder& folder, const EntryKey& key, size_t size)
    : key_(key), size_(size), draft_(folder.draft(size)) {
  if (!draft_) move_to_memory();
}

void EntryWriter::move_to_memory() {
  if (std::cmp_greater(size_, std::max<int64_t>(memory_limit() - live_bytes(), 0)))
    throw LimitError(
        "a weight of {} bytes fits neither in the disk cache, which is full or cannot be written, "
        "nor in memory, where {} of {} bytes are in use",
        size_, live_bytes(), memory_limit());
  memory_ = Buffer::allocate(size_);
  if (written_ > 0) {
    const std::shared_ptr<MappedFile> file = draft_->map();
    if (!file) throw LimitError("the disk cache cannot be read back");
    std::ranges::copy(file->bytes().first(written_), memory_->bytes().begin());
  }
  draft_.reset();
}

void EntryWriter::append(std::span<const std::byte> bytes) {
  if (draft_ && !draft_->write(bytes)) move_to_memory();
  if (memory_) std::ranges::copy(bytes, memory_->bytes().subspan(written_).begin());
  written_ += bytes.size();
}

std::shared_ptr<CacheEntry> EntryWriter::finish() {
  const Trailer trailer{.key = key_, .size = size_};
  if (draft_ && draft_->write(std::as_bytes(std::span(&trailer, 1)))) {
    if (std::shared_ptr<CacheEntry> entry = entry_in(draft_->map(), key_)) {
      draft_->publish(entry_name(key_));
      draft_.reset();
      return entry;
    }
  }
  if (draft_) move_to_memory();
  return std::make_shared<CacheEntry>(key_, memory_, memory_->bytes().first(size_));
}

const MappedFile* file_behind(const Tensor& tensor) {
  const Buffer* buffer = tensor.buffer().get();
  if (const auto* entry = dynamic_cast<const CacheEntry*>(buffer)) buffer = entry->holder();
  return dynamic_cast<const MappedFile*>(buffer);
}

}  // namespace troupe::core
