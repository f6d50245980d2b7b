#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "codec/message.hpp"
#include "transport/bus.hpp"

namespace troupe::core {

// A launcher's or worker's place on a network of messages. It behaves as Bus does.
class Endpoint {
 public:
  struct Handlers {
    std::function<void(PeerId, message::Message)> on_message;
    std::function<void(PeerId, const std::string& reason)> on_lost;
  };

  virtual ~Endpoint() = default;

  virtual std::string address() const = 0;
  virtual std::vector<std::string> look_up(const std::string& name) const = 0;
  virtual PeerId connect(const std::string& address, Incarnation meant) = 0;
  virtual Incarnation incarnation_of(PeerId peer) const = 0;
  // Returns the bytes of the tensors in the message.
  virtual size_t send(PeerId to, const message::Message& message) = 0;
  virtual void trim(PeerId /*peer*/) {}
};

using OpenEndpoint = std::function<std::unique_ptr<Endpoint>(Endpoint::Handlers)>;

// Cap'n Proto over ZeroMQ. A launcher does not listen.
OpenEndpoint on_bus(std::optional<std::string> listen, Security security);

}  // namespace troupe::core
