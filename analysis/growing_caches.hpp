#pragma once

#include <cstdint>
#include <vector>

#include "graph/program.hpp"

namespace troupe::core {

// A parameter to which a function concatenates, and whose place the result takes in the function's
// call of itself. Nothing else reads either, but for their sizes, and attention as keys or values.
struct GrowingCache {
  VariableId parameter;
  VariableId named;  // the parameter after a troupe.NameSize, if there is one
  VariableId grown;
  int64_t axis;
};

// Where attention reads one of these as its keys or values, the other is among them too.
std::vector<GrowingCache> growing_caches(const Program& program, FunctionId function);

}  // namespace troupe::core
