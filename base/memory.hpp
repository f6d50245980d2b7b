#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

namespace troupe::core {

// What this process may use: the machine's memory, or its control group's limit if that is lower.
int64_t usable_memory_bytes();
int64_t resident_bytes();
int64_t peak_resident_bytes();

// Going over the limit fails one request, before the system would kill the process.
void set_memory_limit(int64_t bytes);
int64_t memory_limit();
int64_t live_bytes();

// Counts bytes as live for as long as it exists. Throws rather than pass the limit.
class MemoryCharge {
 public:
  MemoryCharge() = default;
  explicit MemoryCharge(size_t bytes) { resize(bytes); }
  MemoryCharge(MemoryCharge&& other) noexcept : bytes_(std::exchange(other.bytes_, 0)) {}
  MemoryCharge& operator=(MemoryCharge&& other) noexcept {
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  ~MemoryCharge();

  void resize(size_t bytes);
  size_t bytes() const { return bytes_; }

 private:
  size_t bytes_ = 0;
};

}  // namespace troupe::core
