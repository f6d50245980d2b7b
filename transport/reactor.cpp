#include "transport/reactor.hpp"

#include <array>
#include <cerrno>
#include <system_error>
#include <utility>

#include <sys/epoll.h>
#include <sys/eventfd.h>

#include "base/error.hpp"

namespace troupe::core {
namespace {

int checked(int result) {
  if (result < 0)
    throw ClusterError("cannot wait for messages: {}", std::generic_category().message(errno));
  return result;
}

}  // namespace

Reactor::Reactor()
    : poller_(checked(epoll_create1(EPOLL_CLOEXEC))),
      doorbell_(checked(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK))) {
  watch(doorbell_.get(), [this] { run_posted(); });
}

Reactor::~Reactor() {
  stop();
}

void Reactor::start() {
  thread_ = std::jthread([this](const std::stop_token& stop) { run(stop); });
}

void Reactor::stop() {
  if (!thread_.request_stop()) return;
  eventfd_write(doorbell_.get(), 1);
  thread_.join();
}

void Reactor::watch(int descriptor, Task on_readable) {
  const std::scoped_lock lock(mutex_);
  epoll_event event{.events = EPOLLIN, .data = {.fd = descriptor}};
  checked(epoll_ctl(poller_.get(), EPOLL_CTL_ADD, descriptor, &event));
  watched_[descriptor] = std::move(on_readable);
}

void Reactor::forget(int descriptor) {
  const std::scoped_lock lock(mutex_);
  epoll_ctl(poller_.get(), EPOLL_CTL_DEL, descriptor, nullptr);
  watched_.erase(descriptor);
}

void Reactor::post(Task task) {
  const std::scoped_lock lock(mutex_);
  posted_.push_back(std::move(task));
  if (posted_.size() == 1) eventfd_write(doorbell_.get(), 1);
}

void Reactor::run_posted() {
  std::unique_lock lock(mutex_);
  eventfd_t rings = 0;
  eventfd_read(doorbell_.get(), &rings);
  const std::vector<Task> tasks = std::exchange(posted_, {});
  lock.unlock();
  for (const Task& task : tasks) task();
}

void Reactor::run(const std::stop_token& stop) {
  std::array<epoll_event, 64> events{};
  while (!stop.stop_requested()) {
    const int count = epoll_wait(poller_.get(), events.data(), events.size(), -1);
    for (int i = 0; i < count; ++i) {
      std::unique_lock lock(mutex_);
      const auto found = watched_.find(int{events[i].data.fd});
      if (found == watched_.end()) continue;
      const Task task = found->second;
      lock.unlock();
      task();
    }
  }
}

}  // namespace troupe::core
