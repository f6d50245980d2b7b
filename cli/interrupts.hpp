#pragma once

#include <stop_token>

namespace troupe::cli {

// Turns SIGINT, SIGTERM and SIGHUP into a stop request. If the command has not ended soon after,
// the process exits with `status`. Call it once, before any thread starts.
std::stop_token watch_for_interrupts(int status);

}  // namespace troupe::cli
