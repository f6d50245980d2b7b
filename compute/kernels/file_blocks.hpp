#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "graph/block_format.hpp"

// The order in which files keep the bits of a block.
namespace troupe::core {

// One block of one row, in the terms of BlockFormat.
struct PlainBlock {
  uint16_t scale;
  uint16_t minimum;
  std::array<int8_t, BlockFormat::kMostGroups> factors;
  std::array<int8_t, BlockFormat::kMostGroups> minimum_factors;
  std::array<uint32_t, BlockFormat::kMostWeights / 4> quads;  // a code in each byte
};

// Fills in what the format has. The bytes may lie anywhere.
using FileBlockReader = void (*)(const uint8_t* bytes, PlainBlock& block);

FileBlockReader file_block_reader(const BlockFormat& format);

}  // namespace troupe::core
