#pragma once

#include <cstdint>
#include <span>

namespace troupe::core {

inline constexpr int64_t kByteValues = 256;

// to[i] = table[from[i]], on the calling thread. `to` may be where `from` is.
void look_up_bytes(std::span<const uint8_t, kByteValues> table, std::span<const uint8_t> from,
                   uint8_t* to);

}  // namespace troupe::core
