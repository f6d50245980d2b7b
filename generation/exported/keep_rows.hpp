#pragma once

#include "graph/program.hpp"

namespace troupe::core {

// Takes an analysed step that gives the logits of all rows, which are independent, and has it give
// only the kept ones. They are picked as early as can be: after the last layer's attention.
Function with_kept_rows_only(Function step);

}  // namespace troupe::core
