#pragma once

#include <cstdint>
#include <string_view>

namespace troupe::core {

// How a file holds a quantised matrix: each row is a run of blocks.
struct BlockFormat {
  std::string_view name;
  int64_t weights;  // in a block
  int64_t bytes;    // of a block

  // Null for an unknown name.
  static const BlockFormat* named(std::string_view name);
};

}  // namespace troupe::core
