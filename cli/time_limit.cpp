#include "cli/time_limit.hpp"

#include <algorithm>
#include <cstdlib>

#include <fmt/core.h>

#include "base/complaints.hpp"
#include "base/sleep.hpp"
#include "cli/interrupts.hpp"

namespace troupe::cli {

std::optional<TimeLimit::Seconds> TimeLimit::time_left() const {
  if (!limit_) return std::nullopt;
  return std::max<Seconds>(*limit_ - elapsed(), Seconds(0));
}

std::jthread TimeLimit::watch(const std::function<void()>& last_words) const {
  // Enough for a request to end by its own timeout.
  static constexpr Seconds kGrace(0.5);
  // A longer wait would overflow the clock.
  constexpr Seconds kForever = std::chrono::years(100);
  if (!limit_ || *limit_ > kForever) return {};
  return std::jthread([this, &last_words](const std::stop_token& stop) {
    const Seconds patience = *limit_ + kGrace - elapsed();
    if (!core::sleep_unless_stopped(stop, std::chrono::ceil<std::chrono::nanoseconds>(patience)))
      return;
    try {
      if (last_words) last_words();
    } catch (const std::exception& error) {
      core::print_warning(error.what());
    }
    force_exit(EXIT_FAILURE,
               fmt::format("the request timed out after {} s, before the model was ready",
                           limit_->count()));
  });
}

}  // namespace troupe::cli
