#pragma once

#include <string>

#include "graph/dim.hpp"

namespace troupe::core {

// Its ends may be infinite, and past 2^53 they are rounded.
struct SizeRange {
  double least;
  double most;
};

// Holds every value that the size can have.
SizeRange range_of(const Dim& size, FunctionRef<SizeRange(const std::string&)> of_symbol);

}  // namespace troupe::core
