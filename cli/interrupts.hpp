#pragma once

#include <chrono>
#include <stop_token>

namespace troupe::cli {

// Turns SIGINT, SIGTERM and SIGHUP into a stop request. If the command has not ended soon after,
// the process exits with `status`. `drain` is further time, which another SIGINT cuts short.
// Call it once, before any thread starts.
std::stop_token watch_for_interrupts(int status, std::chrono::seconds drain = {});

}  // namespace troupe::cli
