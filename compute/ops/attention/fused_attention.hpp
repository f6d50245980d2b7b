#pragma once

#include <cstddef>

namespace troupe::core::fused_attention {

// The inputs of troupe.FusedAttention. Its masks lie between kFirstMask and kKeyCount.
enum Input : size_t { kQuery, kKey, kValue, kFirstMask, kKeyCount = kFirstMask + 3 };

}  // namespace troupe::core::fused_attention
