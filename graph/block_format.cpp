#include "graph/block_format.hpp"

#include <algorithm>

namespace troupe::core {

const BlockFormat* BlockFormat::named(std::string_view name) {
  const auto* found = std::ranges::find(kBlockFormats, name, &BlockFormat::name);
  return found == std::end(kBlockFormats) ? nullptr : found;
}

}  // namespace troupe::core
