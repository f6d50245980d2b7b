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
  // How far wait_for_room() lets a sender run ahead of the peer's handler.
  static constexpr size_t kWindowBytes = size_t{8} << 20;

  // These run on the bus's one receiving thread, from before the constructor returns until the
  // destructor does. They may call send(), but nothing that blocks.
  struct Handlers {
    // An exception from this loses the peer on both sides, here with what() as the reason.
    std::function<void(PeerId, Frames)> on_message;
    // Once for each peer, after its last message: at once if it closed, within 3 s if it froze.
    std::function<void(PeerId, const std::string& reason)> on_lost;
  };

  // `listen` is HOST:PORT, where port 0 picks a free one. With a key, all traffic is encrypted and
  // only holders of that key are peers. Throws a ClusterError, also for listening off loopback
  // with neither a key nor `insecure`.
  explicit Bus(Handlers handlers, std::optional<std::string> listen = {},
               const Security& security = {});
  // Gives what is still queued up to a second to leave.
  ~Bus();

  // Where it listens, with the real port; empty if it does not.
  std::string address() const;

  // Blocks for the handshake, unless the link is there already. Throws a ClusterError within 3 s.
  PeerId connect(const std::string& address);

  // Never blocks. To a lost peer it does nothing. Throws a LimitError past kLargestFrame.
  void send(PeerId peer, Frames frames);

  // Blocks while the peer's handler is more than kWindowBytes behind, and the peer is not lost.
  void wait_for_room(PeerId peer);

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace troupe::core
