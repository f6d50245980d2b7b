#pragma once

#include <cstdint>

namespace troupe::core {

// From the system's entropy, so that no other process draws it too. Never 0.
uint64_t random_id();

}  // namespace troupe::core
