#include "server/http/io_threads.hpp"

#include <system_error>

#include <fmt/core.h>

namespace troupe::server {
namespace {

// A request without a place never waits, so these are enough for health checks, refusals and
// transfers, and too few to take the processors from the model.
constexpr int kSpareThreads = 2;
// Well above that, so that a steady load sends no thread back and forth.
constexpr int kMostAvailable = 8;

}  // namespace

IoThreads::~IoThreads() {
  io_.stop();
}

void IoThreads::start(int most_blocked) {
  const int count = most_blocked + kSpareThreads;
  try {
    for (int i = 0; i < count; ++i)
      threads_.emplace_back([this](const std::stop_token& stop) { work(stop); });
  } catch (const std::system_error& error) {
    throw std::system_error(error.code(), fmt::format("cannot start {} threads", count));
  }
}

IoThreads::Blocked::Blocked(IoThreads& threads) : threads(threads) {
  if (--threads.available_ >= kSpareThreads) return;
  const std::scoped_lock lock(threads.mutex_);
  threads.needed_.notify_one();
}

void IoThreads::work(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (!io_.stopped() && needed_.wait(lock, stop, [&] { return available_ < kSpareThreads; })) {
    ++available_;
    lock.unlock();
    while (available_ <= kMostAvailable && !io_.stopped()) io_.run_one();
    lock.lock();
    --available_;
  }
}

}  // namespace troupe::server
