#pragma once

#include <memory>
#include <span>
#include <string>

#include <openssl/types.h>

#include "transport/key.hpp"

namespace troupe::core {

// One end of TLS 1.3 with a cluster's key as the pre-shared key, and no certificates. Each session
// has keys of its own, so a recorded one can neither be replayed nor be read later. It moves no
// bytes itself, and is for one thread at a time.
class TlsSession {
 public:
  enum class Side { kDialling, kListening };

  // The most that one record holds.
  static constexpr size_t kRecordBytes = 16 << 10;

  TlsSession(const Key& key, Side side);
  TlsSession(const TlsSession&) = delete;

  // Whether the other end has shown that it has the key.
  bool is_established() const;

  // Takes from `received` as much as it needs, and says how many bytes it has put into `plain`: 0
  // if it needs more. It also moves the handshake on, and adds to `reply` for that. Throws a
  // ClusterError if the session fails.
  size_t decrypt(std::span<const std::byte>& received, std::span<std::byte> plain,
                 std::string& reply);
  // Only once it is established.
  void encrypt(std::span<const std::byte> plain, std::string& records);

 private:
  struct Callbacks;

  const Key::Bytes secret_;
  // These two only during a call.
  std::span<const std::byte> received_;
  std::string* output_ = nullptr;
  size_t records_with_this_key_ = 0;
  std::unique_ptr<SSL, void (*)(SSL*)> ssl_;
};

}  // namespace troupe::core
