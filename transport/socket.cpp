#include "transport/socket.hpp"

#include <atomic>
#include <cerrno>
#include <cstring>
#include <utility>

#include <sodium.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/error.hpp"

namespace troupe::core {
namespace {

// A busy socket gives way to the others after this many messages.
constexpr int kMessagesInBatch = 32;
// Turning reconnection off instead would discard messages that have arrived but were not read.
constexpr std::chrono::milliseconds kNever = std::chrono::hours(24);
// A connection that has not shown the key by then is closed.
constexpr std::chrono::milliseconds kTimeToShowKey(3000);

// Even a call that does not block can be interrupted by a signal.
template <class Call>
bool succeeds(const Call& call) {
  while (call() < 0)
    if (zmq_errno() != EINTR) return false;
  return true;
}

template <int kOption, int kKind>
void set_key(zmq::socket_t& socket, zmq::sockopt::array_option<kOption, kKind> option,
             const Key::Bytes& key) {
  socket.set(option, zmq::buffer(key));
}

}  // namespace

std::shared_ptr<Socket> Socket::listen(zmq::context_t& context, Reactor& reactor,
                                       const Address& address, const Security& security,
                                       Readers readers) {
  auto self = std::make_shared<Socket>(context, reactor, zmq::socket_type::router,
                                       std::move(readers.on_message));
  self->monitor(context, std::move(readers.on_closed));
  self->socket_.set(zmq::sockopt::router_mandatory, true);
  self->socket_.set(zmq::sockopt::ipv6, address.is_ipv6());
  // All other workers dial at once, and a connection that finds the queue full waits a second.
  self->socket_.set(zmq::sockopt::backlog, SOMAXCONN);
  if (security.private_network) self->listen_privately(*security.private_network);
  if (const std::optional<Key>& key = security.key) {
    self->socket_.set(zmq::sockopt::curve_server, true);
    self->socket_.set(zmq::sockopt::handshake_ivl, static_cast<int>(kTimeToShowKey.count()));
    self->encrypt(key->listening_pair());
    self->admit_only(context, key->dialling_pair().public_key);
  }
  self->socket_.bind(address.endpoint());
  self->start_reading();
  return self;
}

std::shared_ptr<Socket> Socket::dial(zmq::context_t& context, Reactor& reactor,
                                     const Address& address, const std::optional<Key>& key,
                                     const std::string& name, Readers readers) {
  auto self = std::make_shared<Socket>(context, reactor, zmq::socket_type::dealer,
                                       std::move(readers.on_message));
  if (readers.on_closed) self->monitor(context, std::move(readers.on_closed));
  self->socket_.set(zmq::sockopt::routing_id, name);
  // Reconnecting would hand the queue to whoever takes that port next.
  self->socket_.set(zmq::sockopt::reconnect_ivl, static_cast<int>(kNever.count()));
  self->socket_.set(zmq::sockopt::ipv6, address.is_ipv6());
  if (key) {
    set_key(self->socket_, zmq::sockopt::curve_serverkey, key->listening_pair().public_key);
    self->encrypt(key->dialling_pair());
  }
  self->socket_.connect(address.endpoint());
  self->start_reading();
  return self;
}

Socket::Socket(zmq::context_t& context, Reactor& reactor, zmq::socket_type type,
               std::function<void(Parts)> on_message)
    : reactor_(reactor),
      on_message_(std::move(on_message)),
      socket_(context, type),
      descriptor_(socket_.get(zmq::sockopt::fd)) {
  // A high-water mark would block or drop. Admission and Bus::wait_for_room() bound the queues.
  socket_.set(zmq::sockopt::sndhwm, 0);
  socket_.set(zmq::sockopt::rcvhwm, 0);
  socket_.set(zmq::sockopt::maxmsgsize, int64_t{Bus::kLargestFrame});
  socket_.set(zmq::sockopt::linger, 0);
}

Socket::~Socket() {
  reactor_.forget(descriptor_);
  // ZeroMQ's thread would block for ever on an event that nobody is left to read.
  if (monitor_) zmq_socket_monitor(socket_.handle(), nullptr, 0);
}

void Socket::monitor(zmq::context_t& context, std::function<void(int)> on_closed) {
  static std::atomic<uint64_t> monitors_made{0};
  const std::string endpoint = fmt::format("inproc://monitor-{}", monitors_made++);
  monitor_ = std::make_shared<Socket>(
      context, reactor_, zmq::socket_type::pair, [on_closed = std::move(on_closed)](Parts event) {
        uint16_t kind = 0;
        int32_t descriptor = 0;
        std::memcpy(&kind, event[0].data(), sizeof kind);
        std::memcpy(&descriptor, event[0].data<char>() + sizeof kind, sizeof descriptor);
        on_closed(kind == ZMQ_EVENT_DISCONNECTED ? descriptor : kNeverConnected);
      });
  if (zmq_socket_monitor(socket_.handle(), endpoint.c_str(),
                         ZMQ_EVENT_DISCONNECTED | ZMQ_EVENT_CONNECT_RETRIED) != 0)
    throw zmq::error_t();
  monitor_->socket_.connect(endpoint);
  monitor_->start_reading();
}

void Socket::encrypt(const Key::Pair& own) {
  constexpr int64_t kCurveOverhead = 64;
  set_key(socket_, zmq::sockopt::curve_publickey, own.public_key);
  set_key(socket_, zmq::sockopt::curve_secretkey, own.secret_key);
  socket_.set(zmq::sockopt::maxmsgsize, int64_t{kPieceBytes} + kCurveOverhead);
  is_encrypted_ = true;
}

// CURVE alone admits whoever knows the listener's public key. This answers ZeroMQ's question, by
// its protocol ZAP, whether a client may come in.
void Socket::admit_only(zmq::context_t& context, const Key::Bytes& public_key) {
  enum Field { kVersion, kRequestId, kDomain, kAddress, kIdentity, kMechanism, kClientKey };
  authenticator_ = std::make_shared<Socket>(context, reactor_, zmq::socket_type::rep, nullptr);
  authenticator_->on_message_ = [authenticator = authenticator_.get(), public_key](Parts request) {
    const bool admitted =
        request.size() > kClientKey && request[kClientKey].size() == public_key.size() &&
        sodium_memcmp(request[kClientKey].data(), public_key.data(), public_key.size()) == 0;
    Parts reply;
    reply.push_back(std::move(request[kVersion]));
    reply.push_back(std::move(request[kRequestId]));
    reply.emplace_back(std::string_view(admitted ? "200" : "400"));
    reply.resize(reply.size() + 3);  // no text, user or metadata
    authenticator->send_parts(std::move(reply));
  };
  authenticator_->socket_.bind("inproc://zeromq.zap.01");
  authenticator_->start_reading();
  socket_.set(zmq::sockopt::zap_domain, "troupe");
}

// ZeroMQ asks the kernel who has connected, and closes a stranger's connection before any byte.
void Socket::listen_privately(const PrivateNetwork& network) {
  const uid_t user = geteuid();
  if (zmq_setsockopt(socket_.handle(), ZMQ_IPC_FILTER_UID, &user, sizeof user) != 0)
    throw zmq::error_t();
  socket_.set(zmq::sockopt::use_fd, network.listening);
}

void Socket::start_reading() {
  reactor_.watch(descriptor_, [weak = weak_from_this()] {
    if (const std::shared_ptr<Socket> self = weak.lock()) self->read();
  });
  read_soon();
}

void Socket::read_soon() {
  if (read_is_posted_.exchange(true)) return;
  reactor_.post([weak = weak_from_this()] {
    const std::shared_ptr<Socket> self = weak.lock();
    if (!self) return;
    self->read_is_posted_ = false;
    self->read();
  });
}

bool Socket::send(std::string_view connection, const Envelope& envelope, Frames frames) {
  // Made first, so that a failed allocation cannot leave half a message in the socket.
  Parts parts;
  parts.reserve(frames.size() + 2);
  if (!connection.empty()) parts.emplace_back(connection.data(), connection.size());
  parts.emplace_back(&envelope, sizeof envelope);
  for (Frame& frame : frames) {
    if (is_encrypted_)
      append_in_pieces(parts, frame);
    else
      append_whole(parts, std::move(frame));
  }
  return send_parts(std::move(parts));
}

bool Socket::send_parts(Parts parts) {
  const std::scoped_lock lock(mutex_);
  bool sent = true;
  for (size_t i = 0; sent && i < parts.size(); ++i) {
    const int flags = ZMQ_DONTWAIT | (i + 1 < parts.size() ? ZMQ_SNDMORE : 0);
    sent = succeeds([&] { return zmq_msg_send(parts[i].handle(), socket_.handle(), flags); });
  }

  // Sending may have swallowed the signal that something arrived. The message is on its way by
  // now, so looking delays nobody.
  if (will_be_read_) return sent;
  int events = 0;
  size_t size = sizeof events;
  succeeds([&] { return zmq_getsockopt(socket_.handle(), ZMQ_EVENTS, &events, &size); });
  will_be_read_ = (events & ZMQ_POLLIN) != 0;
  if (will_be_read_) read_soon();
  return sent;
}

Parts Socket::receive() {
  constexpr size_t kUsualParts = 4;
  const std::scoped_lock lock(mutex_);
  Parts parts;
  zmq::message_t part;
  while (succeeds([&] { return zmq_msg_recv(part.handle(), socket_.handle(), ZMQ_DONTWAIT); })) {
    parts.reserve(kUsualParts);
    parts.push_back(std::exchange(part, {}));
    if (!parts.back().more()) break;
  }
  will_be_read_ = !parts.empty();
  return parts;
}

bool Socket::read() {
  for (int i = 0; i < kMessagesInBatch; ++i) {
    Parts parts = receive();
    if (parts.empty()) return true;
    if (is_encrypted_) parts = join_pieces(std::move(parts));
    if (!parts.empty()) on_message_(std::move(parts));
  }
  read_soon();
  return false;
}

void Socket::read_closures() {
  while (!monitor_->read()) continue;
}

void Socket::set_linger(std::chrono::milliseconds linger) {
  const std::scoped_lock lock(mutex_);
  socket_.set(zmq::sockopt::linger, static_cast<int>(linger.count()));
}

std::string Socket::bound_address() {
  const std::scoped_lock lock(mutex_);
  return socket_.get(zmq::sockopt::last_endpoint).substr(std::strlen("tcp://"));
}

}  // namespace troupe::core
