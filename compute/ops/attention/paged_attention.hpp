#pragma once

#include <cstddef>

namespace troupe::core::paged_attention {

// The inputs of troupe.PagedAttention.
enum Input : size_t { kTable, kQuery, kKey, kValue, kSinks };

}  // namespace troupe::core::paged_attention
