// A STREAM socket gives a connection's id and then bytes from it. No bytes mean that it has begun
// or, the next time, ended; sent, they end it. The dialler's first message is its name.

#include <map>

#include "base/descriptor_limit.hpp"
#include "base/error.hpp"
#include "transport/carrier.hpp"
#include "transport/tls_stream.hpp"

namespace troupe::core {
namespace {

bool transmit_on(Socket& socket, std::string_view id, zmq::message_t bytes) {
  Parts parts;
  parts.emplace_back(id.data(), id.size());
  parts.push_back(std::move(bytes));
  return socket.send(std::move(parts));
}

std::shared_ptr<Socket> stream_socket(zmq::context_t& context, Reactor& reactor) {
  return std::make_shared<Socket>(context, reactor, zmq::socket_type::stream);
}

// Half a message would garble all that follow.
bool send_or_hang_up(TlsStream& stream, Parts parts, Socket& socket, std::string_view id) {
  try {
    return stream.send(std::move(parts));
  } catch (const std::exception&) {
    transmit_on(socket, id, {});
    return false;
  }
}

// The socket may be read once more after its carrier has gone.
template <class Self, class... Arguments>
auto while_it_lasts(const std::shared_ptr<Self>& carrier, void (Self::*method)(Arguments...)) {
  return [weak = std::weak_ptr(carrier), method](Arguments... arguments) {
    if (const std::shared_ptr<Self> self = weak.lock()) ((*self).*method)(std::move(arguments)...);
  };
}

class KeyedListener final : public Carrier {
 public:
  KeyedListener(std::shared_ptr<Socket> socket, const Key& key, Listening readers)
      : Carrier(std::move(socket)), key_(key), readers_(std::move(readers)) {}

  void take(Parts parts) {
    const std::string id = parts[0].to_string();
    const auto found = connections_.find(id);
    if (found == connections_.end()) {
      if (parts[1].empty()) welcome(id);
      return;
    }
    Connection& connection = *found->second;
    if (parts[1].empty()) return forget(connection);
    std::vector<Parts> messages;
    try {
      messages = connection.stream.receive({parts[1].data<std::byte>(), parts[1].size()});
    } catch (const Error&) {
      return hang_up(connection);
    }
    for (Parts& message : messages) {
      if (!connection.name.empty())
        readers_.on_message(connection.name, connection.number, std::move(message));
      else if (!take_name(found->second, message[0].to_string()))
        return hang_up(connection);
    }
  }

  void count_beat() override {
    ++beats_;
    while (!strangers_.empty() && beats_ - oldest_stranger().first_beat > kBeatsToShowKey)
      hang_up(oldest_stranger());
  }

 private:
  static constexpr int64_t kBeatsToShowKey = 12;
  static constexpr int64_t kMostStrangers = 1024;

  struct Connection {
    std::string id;
    int64_t arrival;
    int64_t first_beat;
    TlsStream stream;
    std::string name;
    int number = static_cast<int>(arrival);
  };

  Connection& oldest_stranger() { return *strangers_.begin()->second; }

  // A member is a stranger for only one round trip, so it is the oldest that makes room.
  void welcome(const std::string& id) {
    if (std::ssize(strangers_) >= most_strangers_) hang_up(oldest_stranger());
    const std::shared_ptr<Connection> connection(new Connection{
        id, ++arrivals_, beats_,
        TlsStream(key_, TlsSession::Side::kListening, [this, id](zmq::message_t bytes) {
          return transmit_on(socket(), id, std::move(bytes));
        })});
    connections_[id] = connection;
    strangers_[connection->arrival] = connection.get();
  }

  bool take_name(const std::shared_ptr<Connection>& connection, const std::string& name) {
    const std::scoped_lock lock(mutex_);
    if (name.empty() || !members_.emplace(name, connection).second) return false;
    connection->name = name;
    strangers_.erase(connection->arrival);
    return true;
  }

  void hang_up(Connection& connection) {
    transmit_on(socket(), connection.id, {});
    forget(connection);
  }

  void forget(Connection& connection) {
    const auto last_owner = connections_.extract(connection.id);
    if (strangers_.erase(connection.arrival) > 0) return;
    {
      const std::scoped_lock lock(mutex_);
      members_.erase(connection.name);
    }
    readers_.on_closed(connection.number);
  }

  bool send_parts(std::string_view name, Parts parts) override {
    std::unique_lock lock(mutex_);
    const auto found = members_.find(name);
    if (found == members_.end()) return false;
    const std::shared_ptr<Connection> connection = found->second;
    lock.unlock();
    return send_or_hang_up(connection->stream, std::move(parts), socket(), connection->id);
  }

  const Key key_;
  const Listening readers_;
  const int64_t most_strangers_ = std::min(kMostStrangers, raise_descriptor_limit() / 4);

  // Of the reactor's thread.
  int64_t beats_ = 0;
  int64_t arrivals_ = 0;
  std::map<std::string, std::shared_ptr<Connection>> connections_;
  std::map<int64_t, Connection*> strangers_;  // by arrival

  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<Connection>, std::less<>> members_;  // by name
};

class KeyedDialler final : public Carrier {
 public:
  static constexpr std::string_view kId = "listener";

  KeyedDialler(std::shared_ptr<Socket> socket, const Key& key, const std::string& name,
               Dialling readers)
      : Carrier(std::move(socket)),
        readers_(std::move(readers)),
        stream_(key, TlsSession::Side::kDialling, [this](zmq::message_t bytes) {
          return transmit_on(this->socket(), kId, std::move(bytes));
        }) {
    Parts introduction;
    introduction.emplace_back(name);
    stream_.send(std::move(introduction));
  }

  void take(Parts parts) {
    // No record of TLS begins so.
    constexpr std::byte kStartOfZeroMqGreeting{0xFF};
    const std::span<const std::byte> bytes(parts[1].data<std::byte>(), parts[1].size());
    if (has_ended_) return;
    if (bytes.empty() && std::exchange(has_begun_, true)) return end(End::kClosed);
    if (!bytes.empty() && !std::exchange(has_heard_, true) && bytes[0] == kStartOfZeroMqGreeting)
      return end(End::kListenerHasNoTls);
    std::vector<Parts> messages;
    try {
      messages = stream_.receive(bytes);
    } catch (const Error&) {
      transmit_on(socket(), kId, {});
      return end(End::kClosed);
    }
    for (Parts& message : messages) readers_.on_message(std::move(message));
  }

  // The monitor's news may overtake the socket's own, which tell more.
  void note_closure(int) {
    while (!socket().read()) continue;
    end(has_begun_ ? End::kClosed : End::kNobodyListens);
  }

 private:
  void end(End cause) {
    if (!std::exchange(has_ended_, true) && readers_.on_closed) readers_.on_closed(cause);
  }

  bool send_parts(std::string_view, Parts parts) override {
    return send_or_hang_up(stream_, std::move(parts), socket(), kId);
  }

  const Dialling readers_;
  TlsStream stream_;
  bool has_begun_ = false;
  bool has_heard_ = false;
  bool has_ended_ = false;
};

}  // namespace

std::shared_ptr<Carrier> listen_with_key(zmq::context_t& context, Reactor& reactor,
                                         const Address& address, const Key& key,
                                         Carrier::Listening readers) {
  auto carrier =
      std::make_shared<KeyedListener>(stream_socket(context, reactor), key, std::move(readers));
  carrier->socket().bind(address, while_it_lasts(carrier, &KeyedListener::take));
  return carrier;
}

std::shared_ptr<Carrier> dial_with_key(zmq::context_t& context, Reactor& reactor,
                                       const Address& address, const Key& key,
                                       const std::string& name, Carrier::Dialling readers) {
  const bool is_watched = static_cast<bool>(readers.on_closed);
  auto carrier = std::make_shared<KeyedDialler>(stream_socket(context, reactor), key, name,
                                                std::move(readers));
  Socket& socket = carrier->socket();
  if (is_watched) socket.monitor(while_it_lasts(carrier, &KeyedDialler::note_closure));
  socket.options().set(zmq::sockopt::connect_routing_id, KeyedDialler::kId);
  socket.connect(address, while_it_lasts(carrier, &KeyedDialler::take));
  return carrier;
}

}  // namespace troupe::core
