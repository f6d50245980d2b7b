#pragma once

#include "analysis/context.hpp"

namespace troupe::core {

// Runs the program over facts instead of values, to a fixpoint. It uses no native recursion.
Contexts interpret(const Program& program, const Facts& inputs);

}  // namespace troupe::core
