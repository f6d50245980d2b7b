#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include <zmq.hpp>

#include "transport/address.hpp"
#include "transport/bus.hpp"
#include "transport/envelope.hpp"
#include "transport/key.hpp"
#include "transport/parts.hpp"
#include "transport/reactor.hpp"

namespace troupe::core {

// A ZeroMQ socket that any thread may send on, and that the reactor reads. Sending under a mutex
// saves the 30 us that a trip through an owning thread would cost.
class Socket : public std::enable_shared_from_this<Socket> {
 public:
  static constexpr int kNeverConnected = -1;

  // Both run on the reactor's thread.
  struct Readers {
    std::function<void(Parts)> on_message;
    // Optional. A connection ended, with its descriptor, or could not be made: kNeverConnected.
    std::function<void(int descriptor)> on_closed;
  };

  // A ROUTER: the first part of each message is the name of its connection.
  static std::shared_ptr<Socket> listen(zmq::context_t& context, Reactor& reactor,
                                        const Address& address, const Security& security,
                                        Readers readers);
  // A DEALER that connects once, and never again.
  static std::shared_ptr<Socket> dial(zmq::context_t& context, Reactor& reactor,
                                      const Address& address, const std::optional<Key>& key,
                                      const std::string& name, Readers readers);

  Socket(zmq::context_t& context, Reactor& reactor, zmq::socket_type type,
         std::function<void(Parts)> on_message);
  ~Socket();

  // `connection` is empty for a DEALER. False if that connection is gone.
  bool send(std::string_view connection, const Envelope& envelope, Frames frames = {});

  // For the reactor's thread. Reads a batch, and says whether that was all.
  bool read();
  // For the reactor's thread. Reports every connection that has ended so far.
  void read_closures();

  // How long queued messages may take to leave once the socket is destroyed.
  void set_linger(std::chrono::milliseconds linger);
  std::string bound_address();

 private:
  void monitor(zmq::context_t& context, std::function<void(int)> on_closed);
  void encrypt(const Key::Pair& own);
  void admit_only(zmq::context_t& context, const Key::Bytes& public_key);
  void listen_privately(const PrivateNetwork& network);
  bool send_parts(Parts parts);
  void start_reading();
  void read_soon();
  Parts receive();

  Reactor& reactor_;
  std::function<void(Parts)> on_message_;
  std::shared_ptr<Socket> monitor_;
  std::shared_ptr<Socket> authenticator_;
  bool is_encrypted_ = false;
  std::atomic<bool> read_is_posted_ = false;
  std::mutex mutex_;
  zmq::socket_t socket_;
  int descriptor_;
  bool will_be_read_ = false;  // whether the reactor is sure to look again
};

}  // namespace troupe::core
