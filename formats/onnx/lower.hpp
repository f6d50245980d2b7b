#pragma once

#include "formats/onnx/model.hpp"
#include "graph/program.hpp"

namespace troupe::core::onnx {

// Turns nested graphs and the model's own functions into flat functions, in which all control flow
// is a call. Only what the main graph can reach is lowered, and no weight is read. Errors give the
// chain of calls that leads to the fault.
Program lower(const Model& model);

}  // namespace troupe::core::onnx
