#pragma once

#include <cstdint>

#include "graph/panel_layout.hpp"

// Writing and reading the panels of a BlockFormat. Nothing is lost either way.
namespace troupe::core {

// In parallel. `blocks` has a row of bytes for each column, and so has `exponents` unless it is
// null.
void pack_block_columns(const Tensor& blocks, const Tensor& exponents, Tensor& packed);

// Writes the column's weights.
void read_block_column(const PackedPanels& from, int64_t column, float* to);

}  // namespace troupe::core
