#include "graph/block_format.hpp"

#include <algorithm>

namespace troupe::core {
namespace {

constexpr BlockFormat kBlockFormats[] = {
    {"Q4_0", 32, 18},   {"Q4_1", 32, 20},   {"Q5_0", 32, 22},   {"Q5_1", 32, 24},
    {"Q8_0", 32, 34},   {"Q2_K", 256, 84},  {"Q3_K", 256, 110}, {"Q4_K", 256, 144},
    {"Q5_K", 256, 176}, {"Q6_K", 256, 210}, {"IQ4_NL", 32, 18}, {"IQ4_XS", 256, 136},
    {"MXFP4", 32, 17}};

}  // namespace

const BlockFormat* BlockFormat::named(std::string_view name) {
  const auto* found = std::ranges::find(kBlockFormats, name, &BlockFormat::name);
  return found == std::end(kBlockFormats) ? nullptr : found;
}

}  // namespace troupe::core
