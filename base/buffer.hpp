#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string_view>

namespace troupe::core {

// Bytes that tensors share. Subclasses differ in where the bytes come from.
class Buffer {
 public:
  static constexpr size_t kAlignment = 64;

  // Aligned and uninitialised, counted against the memory limit. Large blocks are reused, which
  // saves their page faults.
  static std::shared_ptr<Buffer> allocate(size_t bytes);
  static std::shared_ptr<Buffer> allocate_strings(size_t count);
  // Someone else's bytes, which are never written and last as long as `owner`.
  static std::shared_ptr<Buffer> borrow(std::span<const std::byte> bytes,
                                        std::shared_ptr<const void> owner);

  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  virtual ~Buffer() = default;

  std::span<std::byte> bytes() const { return bytes_; }
  std::string_view text() const {
    return {reinterpret_cast<const char*>(bytes_.data()), bytes_.size()};
  }
  bool writable() const { return writable_; }

 protected:
  explicit Buffer(bool writable) : writable_(writable) {}

  std::span<std::byte> bytes_;

 private:
  bool writable_;
};

}  // namespace troupe::core
