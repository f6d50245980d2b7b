#pragma once

#include <cstdint>
#include <span>

#include "compute/kernels/file_blocks.hpp"

// Writing and reading the panels of a BlockFormat. Nothing is lost either way.
namespace troupe::core {

// One block of a panel. The columns after the last of `blocks` are zeros.
void write_blocks(const BlockFormat& format, std::span<const PlainBlock> blocks, std::byte* to);

// In parallel. `blocks` has a row of bytes for each column, and so has `exponents` unless it is
// null.
void pack_block_columns(const Tensor& blocks, const Tensor& exponents, Tensor& packed);

// Writes the column's weights.
void read_block_column(const PackedPanels& from, int64_t column, float* to);

}  // namespace troupe::core
