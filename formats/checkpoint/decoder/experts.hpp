#pragma once

#include "formats/checkpoint/decoder/step_writer.hpp"

namespace troupe::core {

// Both are [rows, chosen].
struct Routing {
  Operand choices;
  Operand weights;
};

Routing route(const StepWriter& writer, const ExpertsDescription& experts, const Operand& x);

// The weighted sum of what each row's experts make of it.
Operand routed_experts(const StepWriter& writer, const ExpertsDescription& experts,
                       const Routing& routing, const Operand& x);

}  // namespace troupe::core
