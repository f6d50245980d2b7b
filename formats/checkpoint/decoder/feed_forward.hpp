#pragma once

#include "formats/checkpoint/decoder/step_writer.hpp"

namespace troupe::core {

// What the second half of a layer adds to x. It begins with its own norms.
Operand feed_forward(const StepWriter& writer, const LayerDescription& layer, const Operand& x);

}  // namespace troupe::core
