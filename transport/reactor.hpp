#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <thread>
#include <vector>

#include "base/descriptor.hpp"

namespace troupe::core {

// One thread that sleeps until a descriptor is readable or a task is posted.
class Reactor {
 public:
  using Task = std::function<void()>;

  Reactor();
  ~Reactor();

  void start();
  // Waits for the thread. Tasks that have not run never will.
  void stop();

  // Any thread may call these. A task may still run once after it is forgotten.
  void watch(int descriptor, Task on_readable);
  void forget(int descriptor);
  void post(Task task);

 private:
  void run(const std::stop_token& stop);
  void run_posted();

  const Descriptor poller_;
  const Descriptor doorbell_;
  std::mutex mutex_;
  std::map<int, Task> watched_;
  std::vector<Task> posted_;
  std::jthread thread_;
};

}  // namespace troupe::core
