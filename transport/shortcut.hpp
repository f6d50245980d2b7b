#pragma once

#include <atomic>

#include "base/function_ref.hpp"
#include "transport/shared_memory.hpp"

namespace troupe::core {

// The way through shared memory to a peer on this machine, and from it. The first large frame
// causes an invitation. Until that is accepted, and whenever the memory is full, frames take the
// socket.
class Shortcut {
 public:
  explicit Shortcut(bool is_neighbour) : is_neighbour_(is_neighbour) {}

  // For one sending thread at a time. If any frames have gone into memory, it says so, empties
  // them, and adds one that tells where they are.
  bool divert(Frames& frames, FunctionRef<void(Frame invitation)> invite);
  void trim() {
    if (outgoing_) outgoing_->trim();
  }

  // The rest is for the receiving thread. What makes no sense is a ClusterError.

  // Whether it accepts.
  bool take_invitation(const Frames& frames);
  void take_reply(bool is_accepted) { reply_ = is_accepted ? Reply::kAccepted : Reply::kDeclined; }
  // Undoes divert().
  void restore(Frames& frames);

 private:
  enum class Reply { kNone, kAccepted, kDeclined };

  const bool is_neighbour_;
  bool has_invited_ = false;
  std::atomic<Reply> reply_ = Reply::kNone;
  std::shared_ptr<SharedMemory> outgoing_;
  std::shared_ptr<SharedMemory> incoming_;
};

}  // namespace troupe::core
