#include "base/memory.hpp"

#include <algorithm>
#include <atomic>
#include <fstream>
#include <string>

#include <unistd.h>

#include "base/control_group.hpp"
#include "base/error.hpp"

namespace troupe::core {
namespace {

std::atomic<int64_t> live_byte_count{0};

std::atomic<int64_t>& limit_in_bytes() {
  // The rest is for code, mapped weights and the allocator's slack.
  static std::atomic<int64_t> limit{usable_memory_bytes() / 4 * 3};
  return limit;
}

int64_t bytes_in_status(std::string_view name) {
  std::ifstream status("/proc/self/status");
  int64_t kibibytes = 0;
  for (std::string word; status >> word;)
    if (word == name) status >> kibibytes;
  return kibibytes * 1024;
}

}  // namespace

int64_t usable_memory_bytes() {
  return std::min<int64_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE),
                           ControlGroupLimits::of_this_process().memory_bytes);
}

int64_t resident_bytes() {
  return bytes_in_status("VmRSS:");
}

// Not ru_maxrss, which a child inherits.
int64_t peak_resident_bytes() {
  return bytes_in_status("VmHWM:");
}

void set_memory_limit(int64_t bytes) {
  limit_in_bytes() = bytes;
}

int64_t memory_limit() {
  return limit_in_bytes().load(std::memory_order_relaxed);
}

int64_t live_bytes() {
  return live_byte_count;
}

MemoryCharge::~MemoryCharge() {
  if (bytes_ != 0) live_byte_count.fetch_sub(bytes_, std::memory_order_relaxed);
}

void MemoryCharge::resize(size_t bytes) {
  const int64_t growth = static_cast<int64_t>(bytes) - static_cast<int64_t>(bytes_);
  const int64_t before = live_byte_count.fetch_add(growth, std::memory_order_relaxed);
  if (growth > 0 && before + growth > memory_limit()) {
    live_byte_count.fetch_sub(growth, std::memory_order_relaxed);
    throw LimitError("{} more bytes, with {} in use, would pass the memory limit of {}", growth,
                     before, memory_limit());
  }
  bytes_ = bytes;
}

}  // namespace troupe::core
