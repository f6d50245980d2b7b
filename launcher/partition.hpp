#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "analysis/estimate.hpp"
#include "graph/plan.hpp"

namespace troupe::core {

struct Placement {
  enum class Kind {
    kAuto,      // a pipeline over as many workers as add little to a request's time
    kPipeline,  // over all workers
    kRandom,    // every node anywhere: for tests
  };

  Kind kind = Kind::kAuto;
  uint64_t seed = 0;

  // "auto", "pipeline" or "random:SEED". Throws an InputError for anything else.
  static Placement parse(std::string_view text);
};

// Decides where each node of an analysed program runs. A pure function.
Plan partition(Program program, const Estimator& estimator, int32_t workers, Placement placement);

}  // namespace troupe::core
