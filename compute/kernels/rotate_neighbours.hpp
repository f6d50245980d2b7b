#pragma once

#include "compute/kernels/rows.hpp"

namespace troupe::core {

// Turns each pair (from[2 i], from[2 i + 1]) by angle i, on the calling thread.
void rotate_neighbours(const float* from, int64_t pairs, Angles<float> angles, float* to);
void rotate_neighbours(const double* from, int64_t pairs, Angles<double> angles, double* to);

}  // namespace troupe::core
