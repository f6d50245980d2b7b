#pragma once

#include "compute/kernels/code_products.hpp"

namespace troupe::core {

inline constexpr BandRows kBfloat16BandRows = {8, 8};

// Whether this processor has the instructions for these.
bool multiplies_bfloat16();

// As sum_code_products(), for bfloat16 weights and rows. Each sum is one chain over the depth.
void sum_bfloat16_products(const Product& band, Lookahead lookahead, float* sums);

}  // namespace troupe::core
