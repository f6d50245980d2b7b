#include "cli/interrupts.hpp"

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <thread>

namespace troupe::cli {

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
    sigwait(&signals, &signal);
    source.request_stop();
    std::this_thread::sleep_for(kGrace);
    sigset_t impatience;
    sigemptyset(&impatience);
    sigaddset(&impatience, SIGINT);
    const timespec wait{drain.count()};
    while (sigtimedwait(&impatience, nullptr, &wait) < 0 && errno == EINTR) continue;
    if (status != EXIT_SUCCESS) std::fputs("error: interrupted\n", stderr);
    std::_Exit(status);
  }).detach();
  return source.get_token();
}

}  // namespace troupe::cli
