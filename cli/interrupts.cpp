#include "cli/interrupts.hpp"

#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <thread>

#include "base/complaints.hpp"

namespace troupe::cli {
namespace {

std::timed_mutex exit_lock;

std::mutex catcher_lock;
std::stop_source* catcher = nullptr;

bool is_caught(int signal) {
  const std::scoped_lock lock(catcher_lock);
  if (signal != SIGINT || catcher == nullptr) return false;
  catcher->request_stop();
  return true;
}

}  // namespace

CaughtInterrupt::CaughtInterrupt(const std::stop_token& outer)
    : on_outer_(outer, [this] { source_.request_stop(); }) {
  const std::scoped_lock lock(catcher_lock);
  catcher = &source_;
}

CaughtInterrupt::~CaughtInterrupt() {
  const std::scoped_lock lock(catcher_lock);
  catcher = nullptr;
}

std::unique_lock<std::timed_mutex> hold_off_exit() {
  return std::unique_lock(exit_lock);
}

void force_exit(int status, const std::string& reason) {
  constexpr std::chrono::seconds kPatience(30);
  const std::unique_lock lock(exit_lock, kPatience);
  if (!reason.empty()) core::print_error(reason);
  std::_Exit(status);
}

std::stop_token watch_for_interrupts(int status, std::chrono::seconds drain) {
  // Loading cannot be asked to stop. Workers notice that their launcher has gone.
  static constexpr std::chrono::milliseconds kGrace(700);
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) sigaddset(&signals, signal);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  // A closed pipe or a file size limit is then an error of the write.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);

  const std::stop_source source;
  std::thread([signals, source, status, drain] {
    int signal = 0;
    while (sigwait(&signals, &signal) == 0 && is_caught(signal)) continue;
    source.request_stop();
    std::this_thread::sleep_for(kGrace);
    sigset_t impatience;
    sigemptyset(&impatience);
    sigaddset(&impatience, SIGINT);
    const timespec wait{drain.count()};
    while (sigtimedwait(&impatience, nullptr, &wait) < 0 && errno == EINTR) continue;
    force_exit(status, status == EXIT_SUCCESS ? "" : "interrupted");
  }).detach();
  return source.get_token();
}

}  // namespace troupe::cli
