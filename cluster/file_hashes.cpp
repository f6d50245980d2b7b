#include "cluster/file_hashes.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <cstring>

#include <sys/stat.h>
#include <unistd.h>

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
bool had_settled(const MappedFile::Identity& identity, std::chrono::system_clock::time_point time) {
  using namespace std::chrono_literals;
  const std::chrono::nanoseconds changed(identity.changed_ns);
  const bool counts_seconds = changed % 1s == 0s;
  return time.time_since_epoch() - changed > (counts_seconds ? 2100ms : 100ms);
}

// Where the mapped file is now, even if it was moved. Empty if the system does not say.
std::filesystem::path present_path(const MappedFile& file) {
  const uintptr_t page = sysconf(_SC_PAGESIZE);
  const auto start = reinterpret_cast<uintptr_t>(file.bytes().data());
  const uintptr_t end = start + (file.bytes().size() + page - 1) / page * page;
  std::error_code ignored;
  return std::filesystem::read_symlink(fmt::format("/proc/self/map_files/{:x}-{:x}", start, end),
                                       ignored);
}

}  // namespace

bool may_have_changed(const MappedFile& file, std::chrono::system_clock::time_point since) {
  const MappedFile::Identity& identity = file.identity();
  struct stat status{};
  if (!had_settled(identity, since) || stat(present_path(file).c_str(), &status) != 0) return true;
  const auto changed = std::chrono::seconds(status.st_ctim.tv_sec) +
                       std::chrono::nanoseconds(status.st_ctim.tv_nsec);
  return changed.count() != identity.changed_ns;
}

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
                            FunctionRef<ContentHash()> compute, std::string_view spacing) {
  const MappedFile::Identity& identity = file.identity();
  if (!had_settled(identity, std::chrono::system_clock::now())) return compute();
  const std::string name =
      fmt::format("{:x}-{:x}-{:x}-{:x}-{:x}{}.hashes{}", identity.device, identity.inode,
                  identity.size, identity.modified_ns, identity.changed_ns, spacing, kHashesFormat);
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
