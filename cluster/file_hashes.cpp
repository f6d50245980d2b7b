#include "cluster/file_hashes.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <cstring>

#include "base/error.hpp"

namespace troupe::core {
namespace {

constexpr int kHashesFormat = 1;
constexpr size_t kMostFilesInMemory = 256;

struct HashRecord {
  uint64_t offset = 0;
  uint64_t length = 0;
  ContentHash hash;
  std::array<uint8_t, 16> seal{};  // tells a whole record from what a crash leaves

  std::array<uint8_t, 16> right_seal() const {
    const ContentHash whole =
        ContentHash::of(std::as_bytes(std::span(this, 1)).first(sizeof *this - sizeof seal));
    std::array<uint8_t, 16> start{};
    std::copy_n(whole.bytes.begin(), start.size(), start.begin());
    return start;
  }
};

static_assert(sizeof(HashRecord) == 64, "no record straddles two blocks of a disk");

// Time stamps are coarse. A file that changed in this tick of their clock can change again and
// keep its identity; once the tick is over, it cannot.
bool has_settled(const MappedFile::Identity& identity) {
  using namespace std::chrono_literals;
  const std::chrono::nanoseconds changed(identity.changed_ns);
  const bool counts_seconds = changed % 1s == 0s;
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  return now - changed > (counts_seconds ? 2100ms : 100ms);
}

}  // namespace

FileHashes::Hashes& FileHashes::hashes_named(const std::string& name) {
  if (const auto known = files_.find(name); known != files_.end()) return known->second;
  if (files_.size() >= kMostFilesInMemory) files_.clear();
  Hashes& hashes = files_[name];
  const std::shared_ptr<MappedFile> file = folder_.open(name);
  if (!file) return hashes;
  HashRecord record;
  for (auto rest = file->bytes(); rest.size() >= sizeof record;
       rest = rest.subspan(sizeof record)) {
    std::memcpy(&record, rest.data(), sizeof record);
    if (record.seal == record.right_seal()) hashes[{record.offset, record.length}] = record.hash;
  }
  return hashes;
}

ContentHash FileHashes::get(const MappedFile& file, std::span<const std::byte> part,
                            FunctionRef<ContentHash()> compute) {
  const MappedFile::Identity& identity = file.identity();
  if (!has_settled(identity)) return compute();
  const std::string name =
      fmt::format("{:x}-{:x}-{:x}-{:x}-{:x}.hashes{}", identity.device, identity.inode,
                  identity.size, identity.modified_ns, identity.changed_ns, kHashesFormat);
  const Range range(part.data() - file.bytes().data(), part.size());
  {
    const std::scoped_lock lock(mutex_);
    const Hashes& hashes = hashes_named(name);
    if (const auto known = hashes.find(range); known != hashes.end()) return known->second;
  }
  HashRecord record{range.first, range.second, compute()};
  record.seal = record.right_seal();
  const std::scoped_lock lock(mutex_);
  if (hashes_named(name).emplace(range, record.hash).second)
    folder_.append(name, std::as_bytes(std::span(&record, 1)));
  return record.hash;
}

}  // namespace troupe::core
