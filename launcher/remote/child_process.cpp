#include "launcher/remote/child_process.hpp"

#include <array>
#include <cerrno>
#include <csignal>
#include <system_error>
#include <thread>
#include <tuple>
#include <utility>

#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/error.hpp"

namespace troupe::core {
namespace {

using namespace std::chrono_literals;

// Runs between fork and exec, where nothing may allocate.
[[noreturn]] void become(char** arguments, int input, int output, pid_t parent,
                         std::string_view complaint) {
  constexpr int kCannotRun = 127;
  prctl(PR_SET_PDEATHSIG, SIGTERM);
  if (getppid() != parent) _exit(kCannotRun);
  if (input >= 0) {
    setsid();  // Ctrl-C then reaches it only through the launcher.
    dup2(input, STDIN_FILENO);
    for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) dup2(output, stream);
  }
  for (const int signal : {SIGPIPE, SIGXFSZ, SIGTERM}) std::signal(signal, SIG_DFL);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  execvp(arguments[0], arguments);
  std::ignore = write(STDERR_FILENO, complaint.data(), complaint.size());
  _exit(kCannotRun);
}

}  // namespace

ChildProcess::ChildProcess(const Words& command, Streams streams) {
  const auto failure = [&] {
    return ClusterError("cannot start {}: {}", command[0], std::generic_category().message(errno));
  };
  std::vector<char*> arguments;
  arguments.reserve(command.size() + 1);
  for (const std::string& word : command) arguments.push_back(const_cast<char*>(word.c_str()));
  arguments.push_back(nullptr);
  const std::string complaint = fmt::format("cannot run {}; is it installed?\n", command[0]);

  const auto far_end_of = [&](Descriptor& near_end) {
    if (streams == Streams::kShared) return Descriptor();
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) throw failure();
    near_end = Descriptor(ends[0]);
    return Descriptor(ends[1]);
  };
  const Descriptor its_input = far_end_of(input_);
  const Descriptor its_output = far_end_of(output_);
  const pid_t parent = getpid();
  id_ = fork();
  if (id_ == 0) become(arguments.data(), its_input.get(), its_output.get(), parent, complaint);
  if (id_ < 0) throw failure();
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
bool ChildProcess::ends_within(std::chrono::milliseconds time) const {
  const auto deadline = std::chrono::steady_clock::now() + time;
  for (siginfo_t end{}; waitid(P_PID, id_, &end, WEXITED | WNOWAIT | WNOHANG) == 0;) {
    if (end.si_pid != 0) break;
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(1ms);
  }
  return true;
}

int ChildProcess::wait(const std::stop_token& stop) {
  {
    const std::stop_callback pass_on(stop, [this] { kill(id_, SIGTERM); });
    siginfo_t end{};
    TEMP_FAILURE_RETRY(waitid(P_PID, id_, &end, WEXITED | WNOWAIT));
  }
  return finish();
}

int ChildProcess::finish() {
  constexpr auto kMoment = 2s;
  if (status_) return *status_;
  const pid_t target = input_ ? -id_ : id_;  // with whatever it started
  hang_up();
  for (const int signal : {SIGTERM, SIGKILL})
    if (!ends_within(kMoment)) kill(target, signal);
  int end = 0;
  TEMP_FAILURE_RETRY(waitpid(id_, &end, 0));
  status_ = WIFSIGNALED(end) ? kSignalled + WTERMSIG(end) : WEXITSTATUS(end);
  return *status_;
}

std::optional<std::vector<std::string>> output_of(const Words& command) {
  ChildProcess child(command, ChildProcess::Streams::kCaptured);
  child.set_patience(30s);
  std::vector<std::string> lines;
  try {
    while (std::optional<std::string> line = child.read_line()) lines.push_back(std::move(*line));
  } catch (const Error& error) {
    throw ClusterError("{} failed: {}", command[0], error.what());
  }
  return child.finish() == 0 ? std::optional(std::move(lines)) : std::nullopt;
}

}  // namespace troupe::core
