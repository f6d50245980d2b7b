#pragma once

#include <cstdint>

#include "base/rounding.hpp"
#include "compute/kernels/packed_convolution.hpp"
#include "compute/kernels/winograd_guard.hpp"

// Winograd's F(m x m, 3 x 3) evaluates a tile of m + 2 by m + 2 inputs, and a filter, as
// polynomials at as many points. There a convolution is one product for each point, and m by m
// outputs are interpolated from those. These are the transforms, compiled for each SIMD target.
namespace troupe::core {

// For m = 2 the points along an axis are 0, 1, -1 and infinity. For m = 4 they are 0, plus and
// minus these two, and infinity; these lose less precision than the usual 1 and 2.
inline constexpr float kWinogradNear = 0.625F;
inline constexpr float kWinogradFar = 1.5F;

// The first output of a tile.
struct TileCorner {
  int64_t image;
  int64_t row;
  int64_t column;

  TileCorner(const Window& window, int64_t side, int64_t tile) {
    const int64_t down = divide_up(window.axes[0].output, side);
    const int64_t across = divide_up(window.axes[1].output, side);
    image = tile / across / down;
    row = tile / across % down * side;
    column = tile % across * side;
  }
};

// Some tiles at every point, as [point][tile][channel].
struct WinogradBlock {
  int64_t side;    // m
  Interval tiles;  // counted through all images
  Interval channels;
  float* data;
  int64_t point_stride;
  int64_t tile_stride;
  bool* qualified;  // for each of the tiles; see winograd_guard.hpp
};

// Also decides which tiles qualify. The others become zeros.
void transform_winograd_inputs(const PackedConvolution& convolution, const ChannelWeights& weights,
                               const WinogradBlock& block);
// Of the tiles that qualify, with the bias, the residual and the activation.
void transform_winograd_outputs(const PackedConvolution& convolution, const WinogradBlock& block);

}  // namespace troupe::core
