#include "transport/private_network.hpp"

#include <cerrno>
#include <cstddef>
#include <string_view>
#include <system_error>

#include <sys/socket.h>
#include <sys/un.h>

#include "base/error.hpp"
#include "base/random_id.hpp"

namespace troupe::core {
namespace {

constexpr std::string_view kNetworkPrefix = "troupe-";

}  // namespace

PrivateNetwork PrivateNetwork::generate() {
  return {fmt::format("{}{:016x}", kNetworkPrefix, random_id())};
}

PrivateNetwork PrivateNetwork::joined_by(int listening) {
  sockaddr_un address{};
  socklen_t size = sizeof address - 1;
  getsockname(listening, reinterpret_cast<sockaddr*>(&address), &size);
  const std::string path = &address.sun_path[1];
  if (address.sun_family != AF_UNIX || !path.starts_with(kNetworkPrefix))
    throw ClusterError("descriptor {} is not a launcher's socket", listening);
  return {path.substr(0, path.find('/')), listening};
}

Descriptor PrivateNetwork::reserve(const std::string& member) const {
  sockaddr_un address{.sun_family = AF_UNIX};
  const size_t length = address_of(member).host.copy(address.sun_path, sizeof address.sun_path);
  address.sun_path[0] = '\0';  // which ZeroMQ writes as @
  Descriptor made(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (!made ||
      bind(made.get(), reinterpret_cast<const sockaddr*>(&address),
           offsetof(sockaddr_un, sun_path) + length) != 0 ||
      listen(made.get(), SOMAXCONN) != 0)
    throw ClusterError("cannot make a socket for {}: {}", member,
                       std::generic_category().message(errno));
  return made;
}

}  // namespace troupe::core
