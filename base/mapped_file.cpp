#include "base/mapped_file.hpp"

#include <algorithm>
#include <cerrno>
#include <system_error>

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/bus_errors.hpp"

namespace troupe::core {
namespace {

InputError failure_to_read(const std::filesystem::path& path) {
  return InputError("cannot read {}: {}", path.string(), std::generic_category().message(errno));
}

Descriptor open_to_read(const std::filesystem::path& path) {
  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (!file) throw failure_to_read(path);
  return file;
}

}  // namespace

std::shared_ptr<MappedFile> MappedFile::open(const std::filesystem::path& path) {
  return std::make_shared<MappedFile>(path);
}

MappedFile::MappedFile(const std::filesystem::path& path) : MappedFile(open_to_read(path), path) {}

MappedFile::MappedFile(const Descriptor& file, const std::filesystem::path& path)
    : Buffer(false), path_(std::filesystem::absolute(path)) {
  if (fstat(file.get(), &status_) != 0) throw failure_to_read(path);
  if (!S_ISREG(status_.st_mode))
    throw InputError("cannot read {}: it is {}", path.string(),
                     S_ISDIR(status_.st_mode) ? "a folder" : "not a regular file");
  if (status_.st_size == 0) return;
  void* start = mmap(nullptr, status_.st_size, PROT_READ, MAP_PRIVATE, file.get(), 0);
  if (start == MAP_FAILED) throw failure_to_read(path);
  bytes_ = {static_cast<std::byte*>(start), static_cast<size_t>(status_.st_size)};
  absorb_bus_errors(bytes_, has_faulted_);
}

MappedFile::~MappedFile() {
  if (bytes_.empty()) return;
  stop_absorbing_bus_errors(bytes_);
  munmap(bytes_.data(), bytes_.size());
}

bool MappedFile::was_written() const {
  if (has_faulted_) return true;
  struct stat now{};
  // Removing the file, or renaming another over it, leaves the mapped one as it was.
  if (stat(path_.c_str(), &now) != 0 || now.st_dev != status_.st_dev ||
      now.st_ino != status_.st_ino)
    return false;
  return now.st_size != status_.st_size || now.st_mtim.tv_sec != status_.st_mtim.tv_sec ||
         now.st_mtim.tv_nsec != status_.st_mtim.tv_nsec;
}

void MappedFile::expect_not_written() const {
  if (was_written()) throw InputError("{} changed while it was being read", path_.string());
}

void MappedFile::drop_pages(std::span<const std::byte> part) const {
  if (part.empty()) return;
  // A fault maps the pages around it too, up to those of one page table. With thousands of small
  // weights, those would add up to most of the file.
  constexpr size_t kPageTableBytes = 2 << 20;
  const size_t offset = part.data() - bytes_.data();
  const size_t before = reinterpret_cast<uintptr_t>(part.data()) % kPageTableBytes;
  const size_t after = -(before + part.size()) % kPageTableBytes;
  const size_t start = offset - std::min(before, offset);
  const size_t end = std::min(offset + part.size() + after, bytes_.size());
  madvise(bytes_.data() + start, end - start, MADV_DONTNEED);
}

}  // namespace troupe::core
