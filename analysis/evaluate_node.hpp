#pragma once

#include <cstdint>

#include "analysis/size_bounds.hpp"
#include "graph/program.hpp"

namespace troupe::core {

// Works out the facts of one kernel's outputs, folding constants with the real kernels.
class NodeEvaluator {
 public:
  explicit NodeEvaluator(SizeBounds& bounds) : bounds_(bounds) {}

  // Throws where the node is certain to fail. An unsupported operator's outputs are kAny.
  Facts evaluate(const Node& given, const Facts& variables);

 private:
  SizeBounds& bounds_;
  // Folding stops for good once it has made this much.
  int64_t bytes_left_ = int64_t{256} << 20;
};

}  // namespace troupe::core
