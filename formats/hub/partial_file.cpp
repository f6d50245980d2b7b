#include "formats/hub/partial_file.hpp"

#include <algorithm>
#include <system_error>

#include <fcntl.h>

#include "base/error.hpp"
#include "base/quantity.hpp"

namespace troupe::core::hub {

PartialFile::PartialFile(std::filesystem::path path, int64_t final_size)
    : path_(std::move(path)),
      file_(open(path_.c_str(), O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666)) {
  if (!file_) fail();
  size_ = std::filesystem::file_size(path_);
  const std::filesystem::space_info disk = std::filesystem::space(path_);
  // Some network file systems report no sizes at all.
  if (disk.capacity > 0 && std::cmp_less(disk.available, final_size - size_))
    throw LimitError(
        "it needs another {} in {}, where {} are free\n  hint: HF_HOME moves the cache",
        quantity(final_size - size_, "B"), path_.parent_path().string(),
        quantity(disk.available, "B"));
}

void PartialFile::write(int64_t offset, std::string_view piece) {
  while (!piece.empty()) {
    const ssize_t written = pwrite(file_.get(), piece.data(), piece.size(), offset);
    if (written < 0) fail();
    piece.remove_prefix(written);
    offset += written;
  }
  size_ = std::max(size_, offset);
}

void PartialFile::flush() const {
  if (fdatasync(file_.get()) != 0) fail();
}

void PartialFile::fail() const {
  throw InputError("cannot write {}: {}", path_.string(), std::generic_category().message(errno));
}

}  // namespace troupe::core::hub
