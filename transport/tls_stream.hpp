#pragma once

#include <functional>
#include <mutex>
#include <vector>

#include "transport/parts.hpp"
#include "transport/tls_session.hpp"

namespace troupe::core {

// Messages on one connection under TLS. In plain, each is the number of its parts, their sizes, all
// as 32 bits, and then their bytes.
class TlsStream {
 public:
  // False if the connection is gone.
  using Transmit = std::function<bool(zmq::message_t)>;

  TlsStream(const Key& key, TlsSession::Side side, Transmit transmit);

  // Any thread may send. What is sent before the handshake has ended waits for that.
  bool send(Parts parts);

  // For the receiving thread. Gives the messages that these bytes complete; with none, the side
  // that dials starts the handshake. Throws a ClusterError if the session fails.
  std::vector<Parts> receive(std::span<const std::byte> bytes);

 private:
  bool write(const Parts& parts);
  bool write_piece(std::span<const std::byte> plain);
  void write_early_messages();
  void await_next(std::vector<Parts>& complete);

  const Transmit transmit_;

  // A large message holds this throughout, and the session's only a piece at a time, so that
  // receiving goes on meanwhile.
  std::mutex sending_;
  std::vector<Parts> early_;
  bool may_write_ = false;

  std::mutex session_mutex_;
  TlsSession session_;

  // Of the receiving thread.
  bool is_established_ = false;
  uint32_t count_ = 0;
  std::vector<uint32_t> sizes_;
  Parts parts_;
  std::span<std::byte> unfilled_ = std::as_writable_bytes(std::span(&count_, 1));
};

}  // namespace troupe::core
