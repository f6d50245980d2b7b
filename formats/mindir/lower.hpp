#pragma once

#include <map>
#include <string>

#include "formats/mindir/model.hpp"
#include "graph/program.hpp"

namespace troupe::core::mindir {

// Turns MindSpore's graphs into pure functions of ONNX's operators. Tuples among the inputs and
// outputs are flattened, depth first. No weight is read. Errors name the node by its scope.
Program lower(Model model);

// How often the file uses each primitive.
std::map<std::string, int64_t> primitive_counts(const Model& model);

}  // namespace troupe::core::mindir
