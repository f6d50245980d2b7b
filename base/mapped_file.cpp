#include "base/mapped_file.hpp"

#include <cerrno>
#include <system_error>

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/descriptor.hpp"
#include "base/error.hpp"

namespace troupe::core {
namespace {

int64_t nanoseconds(const timespec& time) {
  return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

}  // namespace

std::shared_ptr<MappedFile> MappedFile::open(const std::filesystem::path& path) {
  return std::make_shared<MappedFile>(path);
}

MappedFile::MappedFile(const std::filesystem::path& path) : Buffer(false) {
  const auto failure = [&] {
    return InputError("cannot read {}: {}", path.string(), std::generic_category().message(errno));
  };
  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status{};
  if (!file || fstat(file.get(), &status) != 0) throw failure();
  if (!S_ISREG(status.st_mode))
    throw InputError("cannot read {}: it is {}", path.string(),
                     S_ISDIR(status.st_mode) ? "a folder" : "not a regular file");
  identity_ = {static_cast<int64_t>(status.st_dev), static_cast<int64_t>(status.st_ino),
               status.st_size, nanoseconds(status.st_mtim), nanoseconds(status.st_ctim)};
  if (status.st_size == 0) return;
  void* start = mmap(nullptr, status.st_size, PROT_READ, MAP_PRIVATE, file.get(), 0);
  if (start == MAP_FAILED) throw failure();
  bytes_ = {static_cast<std::byte*>(start), static_cast<size_t>(status.st_size)};
}

MappedFile::~MappedFile() {
  if (!bytes_.empty()) munmap(bytes_.data(), bytes_.size());
}

void MappedFile::drop_pages(std::span<const std::byte> part) const {
  if (part.empty()) return;
  const size_t page = sysconf(_SC_PAGESIZE);
  const size_t offset = part.data() - bytes_.data();
  madvise(bytes_.data() + offset / page * page, part.size() + offset % page, MADV_DONTNEED);
}

}  // namespace troupe::core
