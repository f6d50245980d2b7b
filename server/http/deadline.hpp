#pragma once

#include <algorithm>
#include <chrono>
#include <stop_token>

#include "server/http/refusal.hpp"
#include "troupe/session.hpp"

namespace troupe::server {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

// When a request stops being worth an answer: its time is up, or its client has gone.
struct Deadline {
  Clock::time_point arrival;
  Seconds allowed;
  std::stop_token client_gone;

  void shorten_to(Seconds timeout) { allowed = std::min(allowed, timeout); }

  Clock::time_point time() const { return arrival + std::chrono::ceil<Clock::duration>(allowed); }

  // Throws if there is none.
  Seconds time_left() const {
    const Seconds left = time() - Clock::now();
    if (left.count() <= 0 || client_gone.stop_requested()) throw refusal();
    return left;
  }

  RunOptions for_a_run() const { return {.timeout = time_left(), .stop = client_gone}; }

  Refusal refusal() const {
    if (client_gone.stop_requested()) return {Status::kClientGone, "the client has gone"};
    return {Status::kTimedOut, "the request timed out after {} s", allowed.count()};
  }
};

}  // namespace troupe::server
