#pragma once

#include <chrono>
#include <functional>
#include <mutex>
#include <stop_token>
#include <string>

namespace troupe::cli {

// Turns SIGINT, SIGTERM and SIGHUP into a stop request. If the command has not ended soon after,
// the process exits with `status`. `drain` is further time, which another SIGINT cuts short.
// Call it once, before any thread starts.
std::stop_token watch_for_interrupts(int status, std::chrono::seconds drain = {});

// While one lives, SIGINT stops only its token. That is stopped with `outer` too.
class CaughtInterrupt {
 public:
  explicit CaughtInterrupt(const std::stop_token& outer);
  CaughtInterrupt(const CaughtInterrupt&) = delete;
  ~CaughtInterrupt();

  std::stop_token token() const { return source_.get_token(); }

 private:
  std::stop_source source_;
  std::stop_callback<std::function<void()>> on_outer_;
};

// While this is held, an exit that is forced on the command waits, for up to half a minute: a file
// that is cut short is of no use.
std::unique_lock<std::timed_mutex> hold_off_exit();
// Says why, unless `reason` is empty, and ends the process from any thread with no cleaning up.
[[noreturn]] void force_exit(int status, const std::string& reason);

}  // namespace troupe::cli
