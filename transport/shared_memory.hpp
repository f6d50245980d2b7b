#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "base/descriptor.hpp"
#include "transport/bus.hpp"

namespace troupe::core {

// Equal for processes of one user that see the same processes and the same network; 0 if unknown.
// Between two networks on one machine, the link is the user's choice.
uint64_t own_neighbourhood();

// Memory in which one process leaves large frames for one other. It lies in no file system, and is
// taken only as far as it is used. The writer marks the slots that it fills, and the reader frees
// them.
class SharedMemory : public std::enable_shared_from_this<SharedMemory> {
 public:
  // A smaller frame is quicker through the socket, with the message that would announce it.
  static constexpr size_t kSmallestFrame = 32 << 10;

  // These two cross the wire as they lie in memory.
  struct Invitation {
    int32_t process;
    int32_t descriptor;
    uint64_t name;
  };
  struct Place {
    uint32_t first_slot;
    uint32_t size;
  };

  // Each gives null where the system does not allow it. open() reaches no file but one that
  // create() has made with that name.
  static std::shared_ptr<SharedMemory> create();
  static std::shared_ptr<SharedMemory> open(const Invitation& invitation);

  SharedMemory(const SharedMemory&) = delete;
  ~SharedMemory();

  // For the writer, one thread at a time.
  const Invitation& invitation() const { return invitation_; }
  void close_invitation() { file_ = {}; }
  // Nothing if there is no room now.
  std::optional<Place> put(std::span<const std::byte> bytes);
  // Gives the pages of the free slots back to the system.
  void trim();

  // For the reader. Its slots are free once the frame's owner is. Throws a ClusterError for a place
  // that is not inside.
  Frame take(Place place);

 private:
  struct Layout;

  static std::shared_ptr<SharedMemory> map(const Descriptor& file);
  explicit SharedMemory(Layout* layout) : layout_(layout) {}

  Layout* const layout_;
  Descriptor file_;
  Invitation invitation_{};
};

}  // namespace troupe::core
