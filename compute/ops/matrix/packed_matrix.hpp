#pragma once

#include <cstddef>
#include <cstdint>

#include "graph/fact.hpp"

// A constant matrix as products read it: in panels of columns.
namespace troupe::core {

// The most layers in a troupe.LinearGroup.
inline constexpr size_t kMostGroupedLayers = 4;

void expect_packable(const Fact& fact);
int64_t checked_columns(int64_t columns);

// Checks a packed matrix, and gives its depth.
Dim depth_of_packed(const Fact& packed, int64_t columns);

}  // namespace troupe::core
