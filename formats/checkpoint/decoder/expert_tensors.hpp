#pragma once

#include <vector>

#include "formats/checkpoint/decoder/step_writer.hpp"

namespace troupe::core {

struct ExpertProjections {
  std::vector<Matrix> matrices;
  Operand biases;  // [experts, outputs], or null
};

struct ExpertTensors {
  ExpertProjections gate;
  ExpertProjections up;
  ExpertProjections down;
};

// Checkpoints have a tensor for each expert or one for all, with the gate and up apart or together.
ExpertTensors expert_tensors(const StepWriter& writer, const ExpertsDescription& experts);

}  // namespace troupe::core
