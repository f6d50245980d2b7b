#pragma once

#include <atomic>
#include <filesystem>
#include <memory>
#include <span>

#include <sys/stat.h>

#include "base/buffer.hpp"
#include "base/descriptor.hpp"
#include "base/error.hpp"

namespace troupe::core {

// A whole file, mapped read-only. It shows whatever others write to the file, and zeros where they
// cut it short, so whoever reads it checks afterwards.
class MappedFile : public Buffer {
 public:
  // These throw an InputError that names the path and the system's reason.
  static std::shared_ptr<MappedFile> open(const std::filesystem::path& path);
  explicit MappedFile(const std::filesystem::path& path);
  MappedFile(const Descriptor& file, const std::filesystem::path& path);
  ~MappedFile() override;

  const std::filesystem::path& path() const { return path_; }

  // Whether the file's size or time has changed since it was mapped, or a read has failed.
  bool was_written() const;
  // Gives what `read` makes of the file. If the file was written meanwhile, that is the failure.
  template <class Read>
  auto read_unchanged(const Read& read) const {
    try {
      auto result = read();
      expect_not_written();
      return result;
    } catch (const Error&) {
      expect_not_written();
      throw;
    }
  }

  // Lets a part that was read leave this process's resident set. It can still be read again.
  void drop_pages(std::span<const std::byte> part) const;

 private:
  void expect_not_written() const;

  std::filesystem::path path_;
  struct stat status_{};
  std::atomic<bool> has_faulted_ = false;
};

}  // namespace troupe::core
