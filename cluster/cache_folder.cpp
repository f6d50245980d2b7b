#include "cluster/cache_folder.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <cstdlib>
#include <tuple>
#include <utility>
#include <vector>

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.hpp"

namespace troupe::core {
namespace {

// Eviction leaves one part in this many free, so that the folder is not scanned for each file.
constexpr uint64_t kSlackParts = 16;

std::shared_ptr<MappedFile> try_to_map(const std::filesystem::path& path) {
  // A miss is the usual case on a first load, and exceptions are slow.
  if (access(path.c_str(), R_OK) != 0) return nullptr;
  try {
    return MappedFile::open(path);
  } catch (const Error&) {
    return nullptr;
  }
}

// A file is published with this for its time of modification, which any later write replaces. Every
// file system can hold it exactly.
constexpr std::chrono::seconds kSealTime(1'000'000'000);

// Not the system's own stamp, which moves only every few milliseconds, if at all.
void mark_as_used(const std::filesystem::path& path, timespec modified = {.tv_nsec = UTIME_OMIT}) {
  std::array<timespec, 2> times = {timespec{}, modified};
  clock_gettime(CLOCK_REALTIME, times.data());
  utimensat(AT_FDCWD, path.c_str(), times.data(), 0);
}

}  // namespace

CacheFolder::Draft::Draft(CacheFolder& folder, std::filesystem::path path, Descriptor descriptor)
    : folder_(folder), path_(std::move(path)), descriptor_(std::move(descriptor)) {}

CacheFolder::Draft::~Draft() {
  if (!path_.empty()) unlink(path_.c_str());
}

bool CacheFolder::Draft::write(std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor_.get(), bytes.data(), bytes.size());
    if (written < 0 && errno == EINTR) continue;
    if (written <= 0) return false;
    bytes = bytes.subspan(written);
    bytes_ += written;
  }
  return true;
}

std::shared_ptr<MappedFile> CacheFolder::Draft::map() const {
  // By its descriptor, because another process may have evicted its name.
  return try_to_map(fmt::format("/proc/self/fd/{}", descriptor_.get()));
}

void CacheFolder::Draft::publish(std::string_view name) {
  mark_as_used(path_, {.tv_sec = kSealTime.count()});
  if (rename(path_.c_str(), (folder_.path_ / name).c_str()) != 0) return;
  path_.clear();
  folder_.count_growth(bytes_);
}

CacheFolder::CacheFolder(std::filesystem::path path, uint64_t most_bytes)
    : path_(std::move(path)), most_bytes_(most_bytes) {}

std::shared_ptr<MappedFile> CacheFolder::open(std::string_view name) const {
  if (path_.empty()) return nullptr;
  std::shared_ptr<MappedFile> file = try_to_map(path_ / name);
  if (file) mark_as_used(path_ / name);
  return file;
}

std::shared_ptr<MappedFile> CacheFolder::open_published(std::string_view name) const {
  std::shared_ptr<MappedFile> file = open(name);
  if (!file || std::chrono::nanoseconds(file->identity().modified_ns) != kSealTime) return nullptr;
  return file;
}

bool CacheFolder::make_folder() const {
  std::error_code error;
  std::filesystem::create_directories(path_, error);
  return !error;
}

std::unique_ptr<CacheFolder::Draft> CacheFolder::draft(uint64_t bytes) {
  if (bytes > most_bytes_ || !make_folder()) return nullptr;
  // The draft of a process that was killed is evicted in its turn, like any file.
  std::string path = path_ / "draft-XXXXXX";
  Descriptor descriptor(mkostemp(path.data(), O_CLOEXEC));
  if (!descriptor) return nullptr;
  // Claiming the blocks at once is quicker than one by one. If it fails, so will a write.
  fallocate(descriptor.get(), FALLOC_FL_KEEP_SIZE, 0, bytes);
  return std::make_unique<Draft>(*this, path, std::move(descriptor));
}

void CacheFolder::append(std::string_view name, std::span<const std::byte> record) {
  if (record.size() > most_bytes_ || !make_folder()) return;
  const Descriptor descriptor(
      ::open((path_ / name).c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, S_IRUSR | S_IWUSR));
  if (!descriptor) return;
  const ssize_t written = write(descriptor.get(), record.data(), record.size());
  if (written > 0) count_growth(written);
}

void CacheFolder::count_growth(uint64_t bytes) {
  const std::scoped_lock lock(mutex_);
  if (bytes <= bytes_until_scan_) {
    bytes_until_scan_ -= bytes;
    return;
  }
  // Other processes write here too, so even a folder with much room is scanned now and then.
  bytes_until_scan_ = std::min(most_bytes_ - evict(), most_bytes_ / kSlackParts);
}

// Returns the bytes that are left. A file that is mapped stays readable when it is removed.
uint64_t CacheFolder::evict() const {
  std::vector<std::tuple<time_t, long, uint64_t, std::string>> files;
  uint64_t total = 0;
  std::error_code error;
  for (std::filesystem::directory_iterator file(path_, error), end; !error && file != end;
       file.increment(error)) {
    struct stat status{};
    if (lstat(file->path().c_str(), &status) != 0 || !S_ISREG(status.st_mode)) continue;
    files.emplace_back(status.st_atim.tv_sec, status.st_atim.tv_nsec, status.st_size, file->path());
    total += status.st_size;
  }
  if (total <= most_bytes_) return total;
  std::ranges::sort(files);
  for (const auto& [seconds, nanoseconds, bytes, path] : files) {
    if (total <= most_bytes_ - most_bytes_ / kSlackParts) break;
    unlink(path.c_str());
    total -= bytes;
  }
  return total;
}

}  // namespace troupe::core
