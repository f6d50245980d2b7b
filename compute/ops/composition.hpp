#pragma once

#include <vector>

#include "compute/kernel.hpp"

// For operators that are written with the kernels of others.
namespace troupe::core {

// The first output.
Tensor result_of(const Kernel& kernel, const std::vector<Value>& inputs);

// The same, into a tensor of the right type and size. The inputs are aligned, and not narrow
// floats.
void compute_into(const Kernel& kernel, std::vector<Value> inputs, Tensor& output);

}  // namespace troupe::core
