#pragma once

#include <chrono>
#include <string>

namespace troupe::core {

// HOST:PORT with the host resolved. ZeroMQ would resolve it on the thread that moves all bytes.
struct Address {
  std::string host;  // numeric; in brackets for IPv6
  int port = 0;

  // Throws a ClusterError that names the text.
  static Address resolve(const std::string& text, std::chrono::steady_clock::time_point deadline);

  bool is_ipv6() const { return host.starts_with('['); }
  bool is_loopback() const { return host.starts_with("127.") || host == "[::1]"; }
  std::string endpoint() const;  // as ZeroMQ writes it
};

}  // namespace troupe::core
