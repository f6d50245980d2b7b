#pragma once

#include <functional>
#include <memory>
#include <string_view>

#include "transport/envelope.hpp"
#include "transport/socket.hpp"

namespace troupe::core {

// One end of a dialled connection, or of all that a listener has accepted. A listener knows each by
// the name that its dialler gave.
class Carrier {
 public:
  // Why a dialled connection has ended.
  enum class End { kNobodyListens, kClosed, kListenerHasNoTls };

  // These all run on the reactor's thread. An accepted connection's number is its own while it
  // lasts.
  struct Listening {
    std::function<void(std::string_view name, int number, Parts)> on_message;
    std::function<void(int number)> on_closed;
  };
  struct Dialling {
    std::function<void(Parts)> on_message;
    std::function<void(End)> on_closed;  // optional; it may be called again
  };

  explicit Carrier(std::shared_ptr<Socket> socket) : socket_(std::move(socket)) {}
  virtual ~Carrier() = default;

  // `name` is empty on the side that dialled. False if that connection is gone.
  bool send(std::string_view name, const Envelope& envelope, Frames frames = {}) {
    // Made first, so that a failed allocation cannot leave half a message in the socket.
    Parts parts;
    parts.reserve(frames.size() + 2);
    parts.emplace_back(&envelope, sizeof envelope);
    for (Frame& frame : frames) parts.push_back(part_of(std::move(frame)));
    return send_parts(name, std::move(parts));
  }

  // For the reactor's thread, on each heartbeat.
  virtual void count_beat() {}

  Socket& socket() { return *socket_; }

 private:
  virtual bool send_parts(std::string_view name, Parts parts) = 0;

  const std::shared_ptr<Socket> socket_;
};

// ZeroMQ's own protocol, between a DEALER and a ROUTER.
std::shared_ptr<Carrier> listen_plainly(zmq::context_t& context, Reactor& reactor,
                                        const Address& address,
                                        const std::optional<PrivateNetwork>& network,
                                        Carrier::Listening readers);
std::shared_ptr<Carrier> dial_plainly(zmq::context_t& context, Reactor& reactor,
                                      const Address& address, const std::string& name,
                                      Carrier::Dialling readers);

// TLS, between ZeroMQ's STREAM sockets. Only holders of the key are heard.
std::shared_ptr<Carrier> listen_with_key(zmq::context_t& context, Reactor& reactor,
                                         const Address& address, const Key& key,
                                         Carrier::Listening readers);
std::shared_ptr<Carrier> dial_with_key(zmq::context_t& context, Reactor& reactor,
                                       const Address& address, const Key& key,
                                       const std::string& name, Carrier::Dialling readers);

}  // namespace troupe::core
