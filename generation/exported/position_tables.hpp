#pragma once

#include <cstdint>

#include "generation/exported/position_graph.hpp"

namespace troupe::core {

// The most tokens, up to `most`, for which every table that is read by position has a row.
int64_t longest_in_position_tables(const PositionGraph& graph, int64_t most);

}  // namespace troupe::core
