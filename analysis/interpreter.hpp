#pragma once

#include "analysis/context.hpp"
#include "analysis/size_promises.hpp"

namespace troupe::core {

// Runs the program over facts instead of values, to a fixpoint. It uses no native recursion.
// If `promises` is given, it may rely on bounds of the inputs' sizes, and lists them there.
Contexts interpret(const Program& program, const Facts& inputs, SizePromises* promises = nullptr);

}  // namespace troupe::core
