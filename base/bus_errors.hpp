#pragma once

#include <atomic>
#include <cstddef>
#include <span>

namespace troupe::core {

// Reading a mapped page that its file no longer has raises SIGBUS, which ends the process. In this
// mapping it sets the flag instead, and the rest reads as zeros. Any other SIGBUS is passed on.
void absorb_bus_errors(std::span<std::byte> mapping, std::atomic<bool>& has_faulted);
void stop_absorbing_bus_errors(std::span<std::byte> mapping);

}  // namespace troupe::core
