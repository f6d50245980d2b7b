#pragma once

#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>
#include <stop_token>
#include <string>
#include <string_view>

#include "base/error.hpp"
#include "base/function_ref.hpp"

// By default, sshd drops new connections at random while ten have not logged in yet.
namespace troupe::core {

// Keeps the logins that are under way on each machine below that.
class Logins {
 public:
  // Held until the login has succeeded or failed.
  using Turn = std::shared_ptr<void>;

  // Throws if it is stopped.
  Turn await_turn(const std::string& machine, const std::stop_token& stop);

 private:
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::map<std::string, int> under_way_;
};

// A start command ended before the host asked for anything.
class FailedLogin : public Error {
 public:
  FailedLogin(const std::string& message, int status, std::string_view last_line);

  // One unless it may have been dropped: a refused key is not offered again.
  int attempts_worth_making() const { return attempts_; }

 private:
  int attempts_;
};

// Other users' logins count too, and so do all those that pass one jump host, so some are dropped
// all the same. Gives the result of the first attempt that is not.
int retrying_dropped_logins(const std::stop_token& stop, FunctionRef<int()> attempt);

}  // namespace troupe::core
