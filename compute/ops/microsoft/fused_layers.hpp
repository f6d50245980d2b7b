#pragma once

#include <optional>

#include "graph/operation.hpp"

namespace troupe::core {

inline constexpr float kDefaultSkipEpsilon = 1e-12F;

// For one of ONNX Runtime's activations, the standard operator that does the same to the sum of its
// inputs.
std::optional<Operation> standard_activation(const Operation& extra);

}  // namespace troupe::core
