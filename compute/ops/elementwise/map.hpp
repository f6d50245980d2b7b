#pragma once

#include <cstdint>
#include <vector>

#include "compute/kernels/float_rows.hpp"
#include "compute/kernels/walk.hpp"
#include "graph/operation.hpp"

namespace troupe::core {

// What a troupe.Map computes. Values are numbered: first its inputs, then each step's result.
// The last is the output.
struct MapInstruction {
  static constexpr size_t kMostSteps = 16;
  static constexpr size_t kMostInputs = 24;
  static constexpr size_t kMostArrays = Walk::kMostArrays;  // inputs of more than one element

  const FloatRow* row;
  std::vector<int64_t> operands;
};

Operation map_operation(int64_t inputs, const std::vector<MapInstruction>& steps);
// Throws unless every step is known, and reads only values that are there before it.
std::vector<MapInstruction> map_instructions(const Operation& operation);

}  // namespace troupe::core
