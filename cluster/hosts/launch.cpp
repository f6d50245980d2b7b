#include "cluster/hosts/launch.hpp"

#include <cerrno>
#include <cstdio>
#include <future>
#include <system_error>
#include <utility>

#include <fmt/format.h>
#include <sys/mman.h>

#include "base/descriptor.hpp"
#include "base/error.hpp"
#include "base/sleep.hpp"
#include "cluster/hosts/launch_claim.hpp"
#include "transport/bus.hpp"

namespace troupe::core {

int run_on_new_workers(std::vector<ClusterFile::Host> hosts, Words command,
                       const RemoteWorkers::Options& options, const std::stop_token& interrupt) {
  const Key key = Key::generate();
  const RemoteWorkers workers(std::move(hosts), key, options, interrupt);

  // The command inherits the key as a file in memory, so no disk ever holds it.
  const Descriptor memory(memfd_create("key", MFD_CLOEXEC));
  if (!memory || dprintf(memory.get(), "%s\n", key.text().c_str()) < 0)
    throw std::system_error(errno, std::generic_category(), "cannot hand the key over");
  const Descriptor file = ChildProcess::to_inherit(memory);
  command.push_back(fmt::format("--workers={}", fmt::join(workers.addresses(), ",")));
  command.push_back(fmt::format("--key=/proc/self/fd/{}", file.get()));
  return ChildProcess(command, {.streams = ChildProcess::Streams::kShared, .inherited = file.get()})
      .wait(interrupt);
}

void keep_cluster_up(const std::filesystem::path& file, const RemoteWorkers::Options& options,
                     const std::function<void(size_t workers)>& on_ready,
                     const std::stop_token& interrupt) {
  ClusterFile cluster = ClusterFile::load(file);
  const LaunchClaim claim(file);
  if (cluster.key.empty()) cluster.key = ClusterFile::default_key(file);
  if (!std::filesystem::exists(cluster.key)) Key::generate().save(cluster.key);
  const RemoteWorkers workers(cluster.hosts, Key::load(cluster.key), options, interrupt);
  on_ready(cluster.hosts.size());
  sleep_until_stopped(interrupt);
}

std::vector<std::string> troubles_of(const ClusterFile& cluster) {
  Security security;
  if (!cluster.key.empty()) security.key = Key::load(cluster.key);
  Bus::make_room_for_peers(cluster.hosts.size());
  Bus bus({[](PeerId, const Frames&) {}, [](PeerId, const std::string&) {}}, {}, security);
  std::vector<std::future<PeerId>> attempts;
  attempts.reserve(cluster.hosts.size());
  for (const ClusterFile::Host& host : cluster.hosts)
    attempts.push_back(
        std::async(std::launch::async, &Bus::connect, &bus, host.address, kAnyIncarnation));

  std::vector<std::string> troubles(attempts.size());
  for (size_t i = 0; i < attempts.size(); ++i) {
    try {
      attempts[i].get();
    } catch (const Error& error) {
      troubles[i] = error.what();
    }
  }
  return troubles;
}

}  // namespace troupe::core
