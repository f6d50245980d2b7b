#pragma once

#include <algorithm>
#include <chrono>
#include <cmath>
#include <functional>
#include <optional>
#include <stop_token>

#include "base/error.hpp"
#include "base/value.hpp"
#include "launcher/inputs.hpp"

namespace troupe::core {

struct RequestOptions {
  std::optional<std::chrono::duration<double>> timeout;
  std::stop_token stop;
  // Gets emitted values in order, on the caller's thread. The program waits while it is slow.
  std::function<void(Value)> on_emit;
  // If set, a recovery does not start over. It runs these inputs, whose emits must go on from the
  // last one read; with none, the request ends without outputs.
  std::function<std::optional<NamedValues>()> remainder;
};

// What lasts when a request is run again after a recovery.
struct RequestState {
  using Clock = std::chrono::steady_clock;

  explicit RequestState(const RequestOptions& given) : options(given) {
    constexpr std::chrono::duration<double> kForever = std::chrono::years(100);
    const std::chrono::duration<double> timeout = options.timeout.value_or(kForever);
    if (std::isnan(timeout.count())) throw InputError("the timeout is not a number");
    deadline = Clock::now() +
               std::chrono::duration_cast<Clock::duration>(std::clamp(timeout, {}, kForever));
  }

  bool has_given_up() const { return options.stop.stop_requested() || Clock::now() >= deadline; }

  Error why_it_gave_up() const {
    if (options.stop.stop_requested()) return Cancelled("the request was interrupted");
    return Cancelled("the request timed out after {} s", options.timeout->count());
  }

  const RequestOptions& options;
  Clock::time_point deadline;
  int64_t next_emitted = 0;  // those before it have been read, and are dropped if they come again
};

}  // namespace troupe::core
