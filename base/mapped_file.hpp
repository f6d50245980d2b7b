#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>

#include "base/buffer.hpp"

namespace troupe::core {

// A whole file, mapped read-only. Tensors point into it, so weights are never copied at load.
class MappedFile final : public Buffer {
 public:
  // Changes whenever the file's content may have.
  struct Identity {
    int64_t device;
    int64_t inode;
    int64_t size;
    int64_t modified_ns;
    int64_t changed_ns;
  };

  // Throws an InputError that names the path and the system's reason.
  static std::shared_ptr<MappedFile> open(const std::filesystem::path& path);

  explicit MappedFile(const std::filesystem::path& path);
  ~MappedFile() override;

  const Identity& identity() const { return identity_; }

  // Lets a part that was read leave this process's resident set. It can still be read again.
  void drop_pages(std::span<const std::byte> part) const;

 private:
  Identity identity_{};
};

}  // namespace troupe::core
