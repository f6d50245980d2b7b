#include <unistd.h>

#include "transport/carrier.hpp"

namespace troupe::core {
namespace {

class PlainCarrier final : public Carrier {
 public:
  using Carrier::Carrier;

 private:
  bool send_parts(std::string_view name, Parts parts) override {
    if (!name.empty()) parts.emplace(parts.begin(), name.data(), name.size());
    return socket().send(std::move(parts));
  }
};

// ZeroMQ asks the kernel who has connected, and closes a stranger's connection before any byte.
void listen_privately(zmq::socket_t& options, const PrivateNetwork& network) {
  const uid_t user = geteuid();
  if (zmq_setsockopt(options.handle(), ZMQ_IPC_FILTER_UID, &user, sizeof user) != 0)
    throw zmq::error_t();
  options.set(zmq::sockopt::use_fd, network.listening);
}

}  // namespace

std::shared_ptr<Carrier> listen_plainly(zmq::context_t& context, Reactor& reactor,
                                        const Address& address,
                                        const std::optional<PrivateNetwork>& network,
                                        Carrier::Listening readers) {
  const auto socket = std::make_shared<Socket>(context, reactor, zmq::socket_type::router);
  socket->monitor(std::move(readers.on_closed));
  socket->options().set(zmq::sockopt::router_mandatory, true);
  if (network) listen_privately(socket->options(), *network);
  socket->bind(address, [on_message = std::move(readers.on_message)](Parts parts) {
    if (parts.size() < 2) return;
    const zmq::message_t name = std::move(parts[0]);
    parts.erase(parts.begin());
    const int descriptor = zmq_msg_get(parts[0].handle(), ZMQ_SRCFD);
    on_message(name.to_string_view(), descriptor, std::move(parts));
  });
  return std::make_shared<PlainCarrier>(socket);
}

std::shared_ptr<Carrier> dial_plainly(zmq::context_t& context, Reactor& reactor,
                                      const Address& address, const std::string& name,
                                      Carrier::Dialling readers) {
  const auto socket = std::make_shared<Socket>(context, reactor, zmq::socket_type::dealer);
  if (readers.on_closed)
    socket->monitor([on_closed = std::move(readers.on_closed)](int descriptor) {
      on_closed(descriptor == Socket::kNeverConnected ? Carrier::End::kNobodyListens
                                                      : Carrier::End::kClosed);
    });
  socket->options().set(zmq::sockopt::routing_id, name);
  socket->connect(address, std::move(readers.on_message));
  return std::make_shared<PlainCarrier>(socket);
}

}  // namespace troupe::core
