#include "compute/kernels/block_fitting.hpp"

#include <cmath>

#include "base/error.hpp"
#include "base/narrow_float.hpp"
#include "compute/kernels/block_search.hpp"

namespace troupe::core {
namespace {

using GroupsOfScales = std::array<ColumnScales, BlockFormat::kMostGroups>;

// The nearest float16, unless that is a subnormal one and smaller: it would cut off large weights.
uint16_t half_for_scale(const BlockFormat& format, float scale) {
  constexpr float kLeastNormalHalf = 0x1p-14F;
  const auto bits = static_cast<uint16_t>(encode_narrow(kFloat16, scale, false));
  const float held = std::abs(decode_narrow(kFloat16, bits));
  if (std::isinf(held))
    throw ModelError("a matrix has weights that are too large for {}; use --weights bf16",
                     format.name);
  return held < std::min(std::abs(scale), kLeastNormalHalf) ? bits + 1 : bits;
}

// Puts a column's scales in its block, and changes them to what the block holds.
void hold_scales(const BlockFormat& format, int lane, GroupsOfScales& scales, PlainBlock& block) {
  if (format.groups() == 1) {
    block.scale = half_for_scale(format, scales[0][lane]);
    scales[0][lane] = decode_narrow(kFloat16, block.scale);
    return;
  }
  float largest = 0;
  for (int group = 0; group < format.groups(); ++group) {
    const float size = std::abs(scales[group][lane]);
    if (size > largest || std::isnan(size)) largest = size;
  }
  block.scale = half_for_scale(format, largest / INT8_MAX);
  const float unit = decode_narrow(kFloat16, block.scale);
  for (int group = 0; group < format.groups(); ++group) {
    block.factors[group] =
        static_cast<int8_t>(unit > 0 ? std::lround(scales[group][lane] / unit) : 0);
    scales[group][lane] = unit * block.factors[group];
  }
}

}  // namespace

std::array<PlainBlock, kPanelWidth> fit_blocks(const BlockFormat& format, const float* weights) {
  const auto weights_of = [&](int group) { return weights + group * format.group * kPanelWidth; };
  GroupsOfScales scales;
  for (int group = 0; group < format.groups(); ++group)
    scales[group] = search_scales(format, weights_of(group));

  std::array<PlainBlock, kPanelWidth> blocks = {};
  for (int lane = 0; lane < kPanelWidth; ++lane) hold_scales(format, lane, scales, blocks[lane]);

  std::array<ColumnQuads, BlockFormat::kMostWeights / 4> quads;
  for (int group = 0; group < format.groups(); ++group)
    find_codes(format, weights_of(group), scales[group], &quads[group * format.group / 4]);
  for (int lane = 0; lane < kPanelWidth; ++lane)
    for (int quad = 0; quad < format.weights / 4; ++quad)
      blocks[lane].quads[quad] = quads[quad][lane];
  return blocks;
}

}  // namespace troupe::core
