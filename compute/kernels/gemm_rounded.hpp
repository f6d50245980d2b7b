#pragma once

#include <vector>

#include "compute/kernels/code_products.hpp"
#include "compute/kernels/gemm.hpp"

// Products whose left operand is rounded, to bytes or to bfloat16.
namespace troupe::core {

bool lacks_rounded_left(const Product& product);
// Rounds each left operand once, for all the products and threads that read it.
void round_and_multiply(std::vector<Product> products);

// These are for a product that has its rounded left operand.
BandRows bands_for(const Product& product);
void multiply_rounded(const Product& product);  // on this thread

}  // namespace troupe::core
