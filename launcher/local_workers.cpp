#include "launcher/local_workers.hpp"

#include <array>
#include <cerrno>
#include <csignal>
#include <system_error>

#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/error.hpp"

namespace troupe::core {

LocalWorkers::LocalWorkers(const std::string& program, int count, int threads,
                           const std::filesystem::path& cache) {
  constexpr int kMostLocalWorkers = 256;
  if (count > kMostLocalWorkers)
    throw LimitError("at most {} local workers can be started, not {}", kMostLocalWorkers, count);

  processes_.reserve(count);
  for (int i = 0; i < count; ++i)
    processes_.emplace_back(std::vector<std::string>{
        program, "worker", "--listen=127.0.0.1:0", "--threads=" + std::to_string(threads),
        "--cache=" + cache.string(), "--until-input-ends"});
  for (const Process& process : processes_) {
    const std::string line = process.read_line();
    if (!line.starts_with(kAnnouncement)) throw ClusterError("a local worker did not start");
    addresses_.push_back(line.substr(kAnnouncement.size()));
  }
}

LocalWorkers::Process::Process(const std::vector<std::string>& command) {
  const auto failure = [&](int code) {
    return ClusterError("cannot start {}: {}", command[0], std::generic_category().message(code));
  };
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) throw failure(errno);
  socket_ = Descriptor(ends[0]);
  const Descriptor far_end(ends[1]);
  std::vector<char*> arguments;
  arguments.reserve(command.size() + 1);
  for (const std::string& word : command) arguments.push_back(const_cast<char*>(word.c_str()));
  arguments.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, far_end.get(), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, far_end.get(), STDOUT_FILENO);
  // In a group of its own, Ctrl-C reaches it only through the launcher.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  const int code =
      posix_spawnp(&id_, arguments[0], &actions, &attributes, arguments.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (code != 0) throw failure(code);
}

// A worker needs no clean end, and one that is frozen would never notice the end of its input.
LocalWorkers::Process::~Process() {
  if (id_ == 0) return;
  kill(id_, SIGKILL);
  waitpid(id_, nullptr, 0);
}

std::string LocalWorkers::Process::read_line() const {
  std::string line;
  for (char letter = 0; TEMP_FAILURE_RETRY(read(socket_.get(), &letter, 1)) == 1 && letter != '\n';)
    line += letter;
  return line;
}

}  // namespace troupe::core
