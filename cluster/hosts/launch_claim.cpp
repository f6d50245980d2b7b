#include "cluster/hosts/launch_claim.hpp"

#include <cerrno>
#include <csignal>
#include <string>
#include <system_error>

#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/content_hash.hpp"
#include "base/error.hpp"

namespace troupe::core {
namespace {

Descriptor local_socket() {
  Descriptor made(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (!made) throw std::system_error(errno, std::generic_category(), "cannot make a socket");
  return made;
}

// Calls bind or connect. A name that starts with a zero byte is in no file system.
bool reach_claim(decltype(connect) call, int socket, const std::filesystem::path& cluster_file) {
  const std::string path =
      std::filesystem::weakly_canonical(std::filesystem::absolute(cluster_file));
  const std::string name =
      fmt::format("troupe-{}-{}", geteuid(), ContentHash::of(std::as_bytes(std::span(path))));
  sockaddr_un address{.sun_family = AF_UNIX};
  name.copy(&address.sun_path[1], sizeof address.sun_path - 1);
  return call(socket, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
}

}  // namespace

LaunchClaim::LaunchClaim(const std::filesystem::path& cluster_file) : socket_(local_socket()) {
  if (!reach_claim(bind, socket_.get(), cluster_file) || listen(socket_.get(), SOMAXCONN) != 0)
    throw ClusterError("{0} is up already: use it with --cluster {0}, or end it with --stop",
                       cluster_file.string());
}

void LaunchClaim::stop_holder(const std::filesystem::path& cluster_file) {
  constexpr int kPatienceMilliseconds = 10'000;
  const Descriptor caller = local_socket();
  ucred holder{};
  socklen_t size = sizeof holder;
  if (!reach_claim(connect, caller.get(), cluster_file) ||
      getsockopt(caller.get(), SOL_SOCKET, SO_PEERCRED, &holder, &size) != 0 ||
      holder.uid != geteuid() || holder.pid <= 0)
    throw ClusterError("no `troupe launch {}` of yours runs on this machine",
                       cluster_file.string());
  kill(holder.pid, SIGTERM);
  // The holder accepts nobody, so the only event is its end.
  pollfd end{.fd = caller.get(), .events = POLLIN};
  if (TEMP_FAILURE_RETRY(poll(&end, 1, kPatienceMilliseconds)) != 1)
    throw ClusterError("the launcher, process {}, does not stop", holder.pid);
}

}  // namespace troupe::core
