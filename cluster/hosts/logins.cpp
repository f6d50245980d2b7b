#include "cluster/hosts/logins.hpp"

#include <random>

#include "base/backoff.hpp"
#include "base/sleep.hpp"

namespace troupe::core {
namespace {

int attempts_after(int status, std::string_view last_line) {
  constexpr int kSshFailed = 255;
  constexpr int kAttemptsIfDropped = 10;
  constexpr int kAttemptsIfQuiet = 3;  // under ssh -q, a drop looks like any other failure
  if (status != kSshFailed) return 1;
  if (last_line.empty()) return kAttemptsIfQuiet;
  for (const char* sign : {"_exchange_identification", "banner exchange", "Connection closed by",
                           "Connection reset by"})
    if (last_line.find(sign) != std::string::npos) return kAttemptsIfDropped;
  return 1;
}

}  // namespace

Logins::Turn Logins::await_turn(const std::string& machine, const std::stop_token& stop) {
  constexpr int kMostAtOnce = 8;
  std::unique_lock lock(mutex_);
  int& count = under_way_[machine];
  changed_.wait(lock, stop, [&] { return count < kMostAtOnce; });
  if (stop.stop_requested()) throw Cancelled("interrupted");
  ++count;
  lock.unlock();
  return {&count, [this](int* held) {
            const std::scoped_lock ending(mutex_);
            --*held;
            changed_.notify_all();
          }};
}

FailedLogin::FailedLogin(const std::string& message, int status, std::string_view last_line)
    : Error(ErrorKind::kCluster, message), attempts_(attempts_after(status, last_line)) {}

int retrying_dropped_logins(const std::stop_token& stop, FunctionRef<int()> attempt) {
  using namespace std::chrono_literals;
  Backoff backoff(250ms, 8s);
  std::random_device random;
  for (int attempts = 1;; ++attempts) {
    try {
      return attempt();
    } catch (const FailedLogin& failure) {
      if (attempts >= failure.attempts_worth_making()) throw;
      // Those that were dropped together must not come back together.
      const std::chrono::nanoseconds longest = backoff.pause_after({});
      std::uniform_int_distribution<int64_t> pause(longest.count() / 4, longest.count());
      if (!sleep_unless_stopped(stop, std::chrono::nanoseconds(pause(random)))) throw;
    }
  }
}

}  // namespace troupe::core
