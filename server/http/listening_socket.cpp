#include "server/http/listening_socket.hpp"

#include <array>
#include <memory>
#include <stdexcept>

#include <fmt/core.h>
#include <netdb.h>
#include <sys/socket.h>

namespace troupe::server {
namespace {

std::string bound_address(const core::Descriptor& socket) {
  sockaddr_storage storage{};
  auto* address = reinterpret_cast<sockaddr*>(&storage);
  socklen_t size = sizeof(storage);
  getsockname(socket.get(), address, &size);
  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> port{};
  getnameinfo(address, size, host.data(), host.size(), port.data(), port.size(),
              NI_NUMERICHOST | NI_NUMERICSERV);
  if (storage.ss_family == AF_INET6) return fmt::format("[{}]:{}", host.data(), port.data());
  return fmt::format("{}:{}", host.data(), port.data());
}

}  // namespace

ListeningSocket ListeningSocket::open(const std::string& address) {
  const auto failure = [&](const std::string& reason) {
    return std::runtime_error(fmt::format("cannot listen on {}: {}", address, reason));
  };
  const size_t colon = address.rfind(':');
  std::string host = address.substr(0, colon);
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);

  const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* first = nullptr;
  const int code = getaddrinfo(host.c_str(), address.substr(colon + 1).c_str(), &hints, &first);
  if (code != 0) throw failure(gai_strerror(code));
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(first, freeaddrinfo);
  // Every client of "localhost" tries IPv4, but not every one tries IPv6.
  const addrinfo* chosen = first;
  while (chosen->ai_family != AF_INET && chosen->ai_next != nullptr) chosen = chosen->ai_next;

  core::Descriptor socket(
      ::socket(chosen->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (!socket) throw failure(std::generic_category().message(errno));
  // Not SO_REUSEPORT, with which a second server would silently take half of the connections.
  const int on = 1;
  setsockopt(socket.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on));
  if (bind(socket.get(), chosen->ai_addr, chosen->ai_addrlen) != 0 ||
      listen(socket.get(), SOMAXCONN) != 0)
    throw failure(std::generic_category().message(errno));
  const std::string bound = bound_address(socket);
  const bool is_loopback =
      bound.starts_with("127.") || bound.starts_with("[::1]") || bound.starts_with("[::ffff:127.");
  return {std::move(socket), bound, is_loopback};
}

}  // namespace troupe::server
