#pragma once

#include <string>

namespace troupe::core {

// Derived weights stay in the disk cache from one version of the program to the next. Raise this
// whenever an operator that derives them changes what it writes.
inline constexpr int kWeightLayoutVersion = 3;

// The vector instructions that kernels use on this CPU, such as "AVX2".
std::string simd_target();

}  // namespace troupe::core
