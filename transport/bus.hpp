#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "transport/key.hpp"

namespace troupe::core {

// Names another bus for as long as the link to it lasts, whichever side connected. It is never
// zero and never used again: a peer that comes back gets a new one.
using PeerId = uint64_t;

// Names a bus to everybody, whatever address leads to it. It is new each time that one starts.
using Incarnation = uint64_t;
inline constexpr Incarnation kAnyIncarnation = 0;

// Bytes that last as long as `owner`. Without an owner, send() copies them. Received bytes may
// start at any address.
struct Frame {
  std::span<const std::byte> bytes;
  std::shared_ptr<const void> owner;
};

using Frames = std::vector<Frame>;

// Carries messages between processes, in order, and says when a peer is gone.
class Bus {
 public:
  static constexpr size_t kLargestFrame = size_t{256} << 20;

  // The reason for losing a peer that froze or was cut off.
  static constexpr const char* kSilence = "it stopped answering";

  // These run on the bus's one receiving thread, from before the constructor returns until the
  // destructor does. They may call send(), but nothing that blocks.
  struct Handlers {
    // An exception from this loses the peer on both sides, here with what() as the reason.
    std::function<void(PeerId, Frames)> on_message;
    // Once for each peer, after its last message: at once if it closed, within 3 s if it froze.
    std::function<void(PeerId, const std::string& reason)> on_lost;
  };

  // Raises the limit on open files. Throws a LimitError if it stays too low for so many peers.
  static void make_room_for_peers(size_t count);

  // `listen` is HOST:PORT, where port 0 picks a free one and no host means every interface. With a
  // key, all traffic is encrypted and only holders of that key are peers. Throws a ClusterError,
  // also for listening without being told who may be a peer.
  explicit Bus(Handlers handlers, std::optional<std::string> listen = {},
               const Security& security = {});
  // Gives what is still queued up to a second to leave.
  ~Bus();

  // Where it listens, with the real port; empty if it does not.
  std::string address() const;

  // The addresses that HOST:PORT stands for now. Throws a ClusterError if there is none.
  std::vector<std::string> look_up(const std::string& name) const;
  // Blocks for the handshake, unless the link is there already, from either side. Throws a
  // ClusterError within 3 s, also if another bus answers than the one that is meant.
  PeerId connect(const std::string& address, Incarnation meant = kAnyIncarnation);
  // Of a peer that is lost, it is kAnyIncarnation.
  Incarnation incarnation_of(PeerId peer) const;

  // Never blocks. To a lost peer it does nothing. Throws a LimitError past kLargestFrame.
  void send(PeerId peer, Frames frames);
  // Gives back the memory that is kept ready for large frames to this peer.
  void trim(PeerId peer);

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace troupe::core
