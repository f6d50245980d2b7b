#include "python/interrupts.hpp"

#include <atomic>
#include <cerrno>
#include <mutex>

#include <semaphore.h>

namespace troupe::python {
namespace {

// A signal handler may post a semaphore but not request a stop, so a thread does that for it.
class Relay {
 public:
  static Relay& instance() {
    static auto* relay = new Relay;  // Never destroyed, like its thread.
    return *relay;
  }

  static void on_signal(int) {
    const int saved = errno;
    instance().was_signalled_ = true;
    sem_post(&instance().wake_);
    errno = saved;
  }

  void aim_at(std::stop_source* stop) {
    const std::scoped_lock lock(mutex_);
    stop_ = stop;
  }

  bool take_signal() { return was_signalled_.exchange(false); }

 private:
  Relay() {
    sem_init(&wake_, 0, 0);
    std::thread([this] {
      for (;;) {
        sem_wait(&wake_);
        const std::scoped_lock lock(mutex_);
        if (stop_ != nullptr && was_signalled_) stop_->request_stop();
      }
    }).detach();
  }

  sem_t wake_{};
  std::atomic<bool> was_signalled_{false};
  std::mutex mutex_;
  std::stop_source* stop_ = nullptr;
};

void restore(std::optional<struct sigaction>& replaced) {
  sigaction(SIGINT, &*replaced, nullptr);
  replaced.reset();
  Relay::instance().aim_at(nullptr);
  if (Relay::instance().take_signal()) std::raise(SIGINT);
}

}  // namespace

void check_signals() {
  if (PyErr_CheckSignals() != 0) throw pybind11::error_already_set();
}

InterruptWatch::InterruptWatch(std::stop_source& stop) {
  if (!is_main_thread()) return;
  Relay::instance().aim_at(&stop);
  struct sigaction ours{};
  ours.sa_handler = Relay::on_signal;
  ours.sa_flags = SA_RESTART | SA_ONSTACK;
  sigaction(SIGINT, &ours, &replaced_.emplace());
  if (replaced_->sa_handler == SIG_IGN || replaced_->sa_handler == SIG_DFL) restore(replaced_);
}

InterruptWatch::~InterruptWatch() {
  if (replaced_) restore(replaced_);
}

}  // namespace troupe::python
