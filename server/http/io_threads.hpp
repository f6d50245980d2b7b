#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <vector>

#include "server/http/asio.hpp"

namespace troupe::server {

// The threads that run an io_context, on which handlers may block. Asio uses its threads in turn,
// so each would come with cold caches: all but a few stand by until others block.
class IoThreads {
 public:
  explicit IoThreads(asio::io_context& io) : io_(io) {}
  // Stops the context, and waits for the handlers that are running.
  ~IoThreads();

  void start(int most_blocked);

  // Calls the function on this thread, which is one of them.
  template <class Function, class Argument>
  auto block_in(const Function& function, Argument& argument) {
    const Blocked blocked(*this);
    return function(argument);
  }

 private:
  struct Blocked {
    explicit Blocked(IoThreads& threads);
    ~Blocked() { ++threads.available_; }

    IoThreads& threads;
  };

  void work(const std::stop_token& stop);

  asio::io_context& io_;
  std::atomic<int> available_ = 0;  // neither blocked nor standing by
  std::mutex mutex_;
  std::condition_variable_any needed_;
  std::vector<std::jthread> threads_;
};

}  // namespace troupe::server
