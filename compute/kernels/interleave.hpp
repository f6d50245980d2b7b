#pragma once

#include <cstdint>

namespace troupe::core {

inline constexpr int64_t kMostInterleavedRows = 4;

// Transposes two to kMostInterleavedRows rows of `count` elements, on the calling thread.
void interleave(const uint8_t* from, int64_t rows, int64_t row_stride, int64_t count, uint8_t* to);
void interleave(const uint32_t* from, int64_t rows, int64_t row_stride, int64_t count,
                uint32_t* to);

}  // namespace troupe::core
