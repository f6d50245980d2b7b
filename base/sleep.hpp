#pragma once

#include <chrono>
#include <stop_token>

namespace troupe::core {

void sleep_until_stopped(const std::stop_token& stop);

// False, at once, if a stop is requested before the time is over.
bool sleep_unless_stopped(const std::stop_token& stop, std::chrono::nanoseconds time);

}  // namespace troupe::core
