#include "server/model_loader.hpp"

#include <cstdio>

#include "base/complaints.hpp"
#include "troupe/error.hpp"

namespace troupe::server {
namespace {

constexpr std::chrono::milliseconds kPauseWhilePlaced(100);
constexpr std::chrono::milliseconds kPauseAfterFailure(500);

bool is_want_of_workers(const std::exception& failure) {
  const auto* error = dynamic_cast<const Error*>(&failure);
  return error != nullptr &&
         (error->kind() == Error::Kind::kCluster || error->kind() == Error::Kind::kLimit);
}

}  // namespace

void ModelLoader::start() {
  const std::scoped_lock lock(mutex_);
  if (thread_.joinable()) return;
  thread_ = std::jthread([this](const std::stop_token& stop) { keep(stop); });
  is_placing_ = true;
}

void ModelLoader::await(const Deadline& deadline) {
  start();
  std::unique_lock lock(mutex_);
  if (!changed_.wait_until(lock, deadline.client_gone, deadline.time(),
                           [&] { return !is_placing_ || failure_; }))
    throw deadline.refusal();
  if (failure_) throw Refusal(Status::kUnavailable, "the model cannot be placed: {}", *failure_);
}

std::optional<std::string> ModelLoader::obstacle() {
  const std::scoped_lock lock(mutex_);
  if (failure_ || was_ever_placed_) return failure_;
  return "the model is loading";
}

bool ModelLoader::has_given_up() {
  const std::scoped_lock lock(mutex_);
  return has_given_up_;
}

bool ModelLoader::stop() {
  std::unique_lock lock(mutex_);
  thread_.request_stop();
  return changed_.wait_for(lock, kPauseAfterFailure, [&] { return !is_placing_; });
}

void ModelLoader::keep(const std::stop_token& stop) {
  for (;;) {
    std::optional<std::string> failure;
    bool may_mend = true;
    try {
      place_();
    } catch (const std::exception& error) {
      failure = error.what();
      may_mend = has_remote_workers_ && is_want_of_workers(error);
    }
    std::unique_lock lock(mutex_);
    has_given_up_ = !may_mend && !was_ever_placed_;
    note(std::move(failure));
    if (has_given_up_ ||
        changed_.wait_for(lock, stop, failure_ ? kPauseAfterFailure : kPauseWhilePlaced,
                          [&] { return stop.stop_requested(); }))
      return;
    is_placing_ = true;
  }
}

void ModelLoader::note(std::optional<std::string> failure) {
  if (failure && failure != failure_ && !has_given_up_)
    core::print_warning("not ready: " + *failure);
  if (!failure && (failure_ || !was_ever_placed_)) std::fputs("ready\n", stderr);
  was_ever_placed_ |= !failure;
  failure_ = std::move(failure);
  is_placing_ = false;
  changed_.notify_all();
}

}  // namespace troupe::server
