#pragma once

#include "analysis/context.hpp"

namespace troupe::core {

// One function for each context that the entry reaches, with its facts, its known values as
// constants, and only the arms that can be taken.
Program specialise(const Program& program, Contexts contexts);

}  // namespace troupe::core
