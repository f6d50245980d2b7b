#include "base/child_process.hpp"

#include <array>
#include <cerrno>
#include <future>
#include <system_error>
#include <utility>

#include <fcntl.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/error.hpp"

namespace troupe::core {
namespace {

using namespace std::chrono_literals;
using Streams = ChildProcess::Streams;

struct Spawn {
  std::vector<char*> arguments;
  ChildProcess::Options options;
  Descriptor input;
  Descriptor output;
  pid_t parent = getpid();
  int error = 0;
};

// A handler of the parent's must not run in the child, which has the parent's memory.
void reset_signals() {
  for (int signal = 1; signal < NSIG; ++signal) {
    struct sigaction action{};
    if (sigaction(signal, nullptr, &action) == 0 && action.sa_handler != SIG_IGN)
      std::signal(signal, SIG_DFL);
  }
  for (const int signal : {SIGPIPE, SIGXFSZ, SIGTERM}) std::signal(signal, SIG_DFL);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
}

// Runs in the child until exec, where nothing may allocate.
int become(void* argument) {
  constexpr int kCannotRun = 127;
  Spawn& spawn = *static_cast<Spawn*>(argument);
  const Streams streams = spawn.options.streams;
  prctl(PR_SET_PDEATHSIG, spawn.options.ending_signal);
  if (getppid() != spawn.parent) _exit(kCannotRun);
  if (streams != Streams::kShared) {
    dup2(spawn.input.get(), STDIN_FILENO);
    dup2(spawn.output.get(), STDOUT_FILENO);
  }
  if (streams == Streams::kErrorsShared) setpgid(0, 0);
  if (streams == Streams::kCaptured) {
    dup2(spawn.output.get(), STDERR_FILENO);
    setsid();
  }
  if (spawn.options.inherited >= 0) fcntl(spawn.options.inherited, F_SETFD, 0);
  reset_signals();
  execvp(spawn.arguments[0], spawn.arguments.data());
  spawn.error = errno;
  _exit(kCannotRun);
}

// Returns after the exec. posix_spawn cannot tie a child to its parent, and fork would copy the
// page tables of a large process and run other libraries' fork handlers.
pid_t start_child(Spawn& spawn) {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, nullptr);
  alignas(64) std::array<std::byte, 64 << 10> stack;
  const pid_t id = clone(become, stack.end(), CLONE_VM | CLONE_VFORK | SIGCHLD, &spawn);
  if (id < 0) spawn.error = errno;
  return id;
}

ClusterError failure_to_connect() {
  return ClusterError("cannot connect to a child process: {}",
                      std::generic_category().message(errno));
}

Descriptor far_end_of(Descriptor& near_end) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    throw failure_to_connect();
  near_end = Descriptor(ends[0]);
  return ChildProcess::to_inherit(Descriptor(ends[1]));
}

}  // namespace

Descriptor ChildProcess::to_inherit(const Descriptor& descriptor) {
  Descriptor copy(fcntl(descriptor.get(), F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
  if (!copy) throw failure_to_connect();
  return copy;
}

ChildProcess::ChildProcess(const Words& command, const Options& options)
    : ending_signal_(options.ending_signal) {
  Spawn spawn{.options = options};
  for (const std::string& word : command)
    spawn.arguments.push_back(const_cast<char*>(word.c_str()));
  spawn.arguments.push_back(nullptr);
  if (options.streams != Streams::kShared) {
    spawn.input = far_end_of(input_);
    spawn.output = far_end_of(output_);
  }

  std::promise<pid_t> started;
  std::future<pid_t> id = started.get_future();
  parent_ = std::jthread([this, &spawn, started = std::move(started)]() mutable {
    const pid_t child = start_child(spawn);
    started.set_value(child);
    if (child > 0) await_end(child);
  });
  id_ = id.get();
  if (spawn.error == 0) return;
  if (id_ > 0) finish();
  throw ClusterError("cannot run {}: {}", command[0], std::generic_category().message(spawn.error));
}

ChildProcess::~ChildProcess() {
  finish();
}

void ChildProcess::set_patience(std::chrono::seconds patience) {
  patience_ = patience;
  const timeval time{.tv_sec = patience.count()};
  setsockopt(input_.get(), SOL_SOCKET, SO_SNDTIMEO, &time, sizeof time);
  setsockopt(output_.get(), SOL_SOCKET, SO_RCVTIMEO, &time, sizeof time);
}

void ChildProcess::write(std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t count =
        TEMP_FAILURE_RETRY(send(input_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL));
    if (count < 0 && errno == EAGAIN)
      throw ClusterError("it took nothing for {} s", patience_.count());
    if (count < 0) return;
    bytes.remove_prefix(count);
  }
}

std::optional<std::string> ChildProcess::read_line() {
  constexpr size_t kLongestLine = 64 << 10;
  while (unread_.find('\n') == std::string::npos && unread_.size() < kLongestLine) {
    std::array<char, 4096> bytes{};
    const ssize_t count = TEMP_FAILURE_RETRY(read(output_.get(), bytes.data(), bytes.size()));
    if (count < 0 && errno == EAGAIN)
      throw ClusterError("it said nothing for {} s", patience_.count());
    if (count <= 0) break;
    unread_.append(bytes.data(), count);
  }
  if (unread_.empty()) return std::nullopt;
  std::string line = unread_.substr(0, unread_.find('\n'));
  unread_.erase(0, line.size() + 1);
  if (line.ends_with('\r')) line.pop_back();
  return line;
}

void ChildProcess::hang_up() const {
  if (!input_) return;
  shutdown(input_.get(), SHUT_RDWR);
  shutdown(output_.get(), SHUT_RDWR);
}

// The child is left unreaped, so its id stays safe to signal.
void ChildProcess::await_end(pid_t id) {
  siginfo_t end{};
  TEMP_FAILURE_RETRY(waitid(P_PID, id, &end, WEXITED | WNOWAIT));
  const std::scoped_lock lock(mutex_);
  has_ended_ = true;
  ended_.notify_all();
}

int ChildProcess::wait(const std::stop_token& stop) {
  {
    const std::stop_callback pass_on(stop, [this] {
      const std::scoped_lock lock(mutex_);
      if (!has_ended_) kill(id_, ending_signal_);
    });
    std::unique_lock lock(mutex_);
    ended_.wait(lock, [this] { return has_ended_; });
  }
  return finish();
}

int ChildProcess::finish() {
  constexpr auto kMoment = 2s;
  if (status_) return *status_;
  const pid_t target = input_ ? -id_ : id_;  // with whatever it started
  hang_up();
  {
    std::unique_lock lock(mutex_);
    for (const int signal : {SIGTERM, SIGKILL})
      if (!ended_.wait_for(lock, kMoment, [this] { return has_ended_; })) kill(target, signal);
  }
  parent_.join();
  int end = 0;
  TEMP_FAILURE_RETRY(waitpid(id_, &end, 0));
  status_ = WIFSIGNALED(end) ? kSignalled + WTERMSIG(end) : WEXITSTATUS(end);
  return *status_;
}

std::optional<std::vector<std::string>> output_of(const Words& command) {
  std::optional<ChildProcess> child;
  try {
    child.emplace(command, ChildProcess::Options{Streams::kErrorsShared});
  } catch (const Error&) {
    return std::nullopt;
  }
  child->set_patience(30s);
  std::vector<std::string> lines;
  try {
    while (std::optional<std::string> line = child->read_line()) lines.push_back(std::move(*line));
  } catch (const Error& error) {
    throw ClusterError("{} failed: {}", command[0], error.what());
  }
  return child->finish() == 0 ? std::optional(std::move(lines)) : std::nullopt;
}

}  // namespace troupe::core
