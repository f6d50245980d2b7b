#pragma once

#include <cstdint>

// Highway's targets do not say whether a processor has instructions for dot products: VNNI comes
// with some that have AVX2, and not with all that have AVX-512.
namespace troupe::core {

// Whether this processor sums four products of bytes at once, in the vectors of a Highway target.
bool has_byte_dots(int64_t target);
// The same for two products of bfloat16.
bool has_bfloat16_dots(int64_t target);

// Lets tests run the kernels of processors that lack these instructions.
void hide_dot_instructions(bool are_hidden);

}  // namespace troupe::core
