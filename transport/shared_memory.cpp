#include "transport/shared_memory.hpp"

#include <array>
#include <atomic>
#include <cstring>
#include <filesystem>

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "base/environment.hpp"
#include "base/error.hpp"
#include "base/random_id.hpp"
#include "base/rounding.hpp"

namespace troupe::core {
namespace {

constexpr size_t kSlotBytes = 64 << 10;
constexpr size_t kSlots = 512;
// The rest is given back to the system after each use.
constexpr size_t kResidentSlots = 64;
// Were it to shrink, the other process would die at its next read.
constexpr int kSeals = F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL;

size_t slots_for(size_t bytes) {
  return divide_up(bytes, kSlotBytes);
}

std::string file_name(uint64_t name) {
  return fmt::format("troupe-{:016x}", name);
}

std::string target_of(const std::string& link) {
  std::error_code missing;
  return std::filesystem::read_symlink(link, missing);
}

}  // namespace

struct SharedMemory::Layout {
  std::array<std::byte, kSlots * kSlotBytes> bytes;
  std::array<std::atomic<bool>, kSlots> is_full;

  void mark(Place place, bool full) {
    for (size_t slot = 0; slot < slots_for(place.size); ++slot)
      is_full[place.first_slot + slot].store(full, std::memory_order_release);
  }

  void vacate(Place place) {
    const size_t first = std::max<size_t>(place.first_slot, kResidentSlots);
    const size_t end = place.first_slot + slots_for(place.size);
    if (first < end) madvise(&bytes[first * kSlotBytes], (end - first) * kSlotBytes, MADV_REMOVE);
    mark(place, false);
  }
};

uint64_t own_neighbourhood() {
  const std::optional<std::string> boot = boot_id();
  if (!boot) return 0;
  return std::hash<std::string>()(fmt::format("{} {} {} {}", *boot, target_of("/proc/self/ns/pid"),
                                              target_of("/proc/self/ns/net"), geteuid()));
}

std::shared_ptr<SharedMemory> SharedMemory::create() {
  // Passing this limit is a signal rather than an error.
  if (rlimit limit{}; getrlimit(RLIMIT_FSIZE, &limit) != 0 || limit.rlim_cur < sizeof(Layout))
    return nullptr;
  const uint64_t name = random_id();
  Descriptor file(memfd_create(file_name(name).c_str(), MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (!file || ftruncate(file.get(), sizeof(Layout)) != 0 ||
      fcntl(file.get(), F_ADD_SEALS, kSeals) != 0)
    return nullptr;
  std::shared_ptr<SharedMemory> memory = map(file);
  if (!memory) return nullptr;
  memory->invitation_ = {getpid(), file.get(), name};
  memory->file_ = std::move(file);
  return memory;
}

// The file is pinned first, and opened only once it is known to be the right one.
std::shared_ptr<SharedMemory> SharedMemory::open(const Invitation& invitation) {
  const std::string theirs =
      fmt::format("/proc/{}/fd/{}", invitation.process, invitation.descriptor);
  const Descriptor pinned(::open(theirs.c_str(), O_PATH | O_CLOEXEC));
  const std::string ours = fmt::format("/proc/self/fd/{}", pinned.get());
  if (target_of(ours) != fmt::format("/memfd:{} (deleted)", file_name(invitation.name)))
    return nullptr;
  const Descriptor file(::open(ours.c_str(), O_RDWR | O_CLOEXEC));
  const int seals = fcntl(file.get(), F_GET_SEALS);
  struct stat status{};
  if (seals < 0 || (seals & kSeals) != kSeals || fstat(file.get(), &status) != 0 ||
      status.st_size != sizeof(Layout))
    return nullptr;
  return map(file);
}

std::shared_ptr<SharedMemory> SharedMemory::map(const Descriptor& file) {
  void* start = mmap(nullptr, sizeof(Layout), PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
  if (start == MAP_FAILED) return nullptr;
  return std::shared_ptr<SharedMemory>(new SharedMemory(static_cast<Layout*>(start)));
}

SharedMemory::~SharedMemory() {
  munmap(layout_, sizeof(Layout));
}

// The first slots that are free, so that few pages are ever touched.
std::optional<SharedMemory::Place> SharedMemory::put(std::span<const std::byte> bytes) {
  size_t first = 0;
  for (size_t slot = 0; slot < kSlots; ++slot) {
    if (layout_->is_full[slot].load(std::memory_order_acquire)) first = slot + 1;
    if (slot + 1 - first < slots_for(bytes.size())) continue;
    const Place place = {static_cast<uint32_t>(first), static_cast<uint32_t>(bytes.size())};
    std::memcpy(&layout_->bytes[first * kSlotBytes], bytes.data(), bytes.size());
    layout_->mark(place, true);
    return place;
  }
  return std::nullopt;
}

void SharedMemory::trim() {
  for (size_t slot = 0; slot < kResidentSlots; ++slot)
    if (!layout_->is_full[slot].load(std::memory_order_acquire))
      madvise(&layout_->bytes[slot * kSlotBytes], kSlotBytes, MADV_REMOVE);
}

Frame SharedMemory::take(Place place) {
  if (place.size == 0 || place.first_slot + slots_for(place.size) > kSlots)
    throw ClusterError("a frame lies outside the shared memory");
  const auto free_slots = [self = shared_from_this(), place](const void*) {
    self->layout_->vacate(place);
  };
  const std::byte* first = &layout_->bytes[place.first_slot * kSlotBytes];
  return {{first, place.size}, std::shared_ptr<const void>(first, free_slots)};
}

}  // namespace troupe::core
