// Winograd's convolution: the layout of its filters, and its products. See winograd_tiles.hpp.

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "base/rounding.hpp"
#include "compute/kernels/gemm.hpp"
#include "compute/kernels/patch_convolution.hpp"
#include "compute/kernels/winograd_tiles.hpp"
#include "compute/parallel.hpp"

namespace troupe::core {
namespace {

// For each point along an axis, what it takes of a filter's three taps.
using TapWeights = std::vector<std::array<double, 3>>;

// Lagrange's denominators are put on the filters, where they cost nothing at run time.
TapWeights tap_weights(int64_t side) {
  const std::vector<double> points =
      side == 2
          ? std::vector<double>{0, 1, -1}
          : std::vector<double>{0, kWinogradNear, -kWinogradNear, kWinogradFar, -kWinogradFar};
  TapWeights weights;
  for (const double point : points) {
    double denominator = 1;
    for (const double other : points) denominator *= other == point ? 1 : point - other;
    weights.push_back({1 / denominator, point / denominator, point * point / denominator});
  }
  weights.push_back({0, 0, 1});
  return weights;
}

void transform_filter(const TapWeights& weights, const float* filter, float* to,
                      int64_t point_stride) {
  for (const auto& down : weights) {
    std::array<double, 3> row;
    for (int j = 0; j < 3; ++j)
      row[j] = down[0] * filter[j] + down[1] * filter[3 + j] + down[2] * filter[6 + j];
    for (const auto& across : weights) {
      *to = across[0] * row[0] + across[1] * row[1] + across[2] * row[2];
      to += point_stride;
    }
  }
}

// Filters of zeros fill the last panel.
int64_t in_whole_panels(int64_t filters) {
  return panel_count(filters) * kPanelWidth;
}

// Filters go in bands, each with a packed matrix for every point. So they are read in the order in
// which they lie, and only one band's sums are held at a time. After them come the filters as
// patch_method() has them, for the tiles that do not qualify, and then the ChannelWeights.
class WinogradMethod final : public ConvolutionMethod {
 public:
  explicit WinogradMethod(int64_t side) : side_(side), points_((side + 2) * (side + 2)) {}

  Shape packed_shape(const Shape& filters, int64_t groups) const override {
    if (filters.rank() != 4 || filters[2] != 3 || filters[3] != 3 || groups != 1 ||
        filters[1] % kWinogradChannelUnit != 0)
      throw ModelError("Winograd's method cannot take the filters {}", filters);
    return {in_whole_panels(filters[0]) * (points_ + kTaps) + ChannelWeights::kRows, filters[1]};
  }

  void pack(const Tensor& filters, int64_t, Tensor& packed) const override {
    const TapWeights weights = tap_weights(side_);
    const int64_t channels = filters.dim(1);
    const double cost = 8.0 * points_ * channels * kPanelWidth;
    parallel_for(panel_count(filters.dim(0)), cost, [&](int64_t begin, int64_t end) {
      for (int64_t first = begin * kPanelWidth; first < end * kPanelWidth; first += kPanelWidth) {
        const Interval band = band_at(first / kBand, filters.dim(0));
        float* panel =
            packed.mutable_data<float>() + (band.begin * points_ + first - band.begin) * channels;
        for (int64_t i = 0; i < channels * kPanelWidth; ++i) {
          const int64_t filter = (first + i % kPanelWidth) * channels + i / kPanelWidth;
          constexpr float kNoFilter[kTaps] = {};
          const float* taps =
              filter * kTaps < filters.size() ? filters.data<float>() + filter * kTaps : kNoFilter;
          transform_filter(weights, taps, panel + i, band.size() * channels);
        }
      }
    });
    const int64_t padded = in_whole_panels(filters.dim(0));
    float* const plain = packed.mutable_data<float>() + padded * points_ * channels;
    pack_patch_filters(filters, 1, plain);
    weigh_channels(filters, plain + padded * kTaps * channels);
  }

  void run(const PackedConvolution& convolution) const override {
    // Few tiles keep a block in the cache, but large filters are fetched again for each block.
    constexpr int64_t kBlockElements = 96 << 10;
    constexpr int64_t kTilesForLargeFilters = 64;
    constexpr int64_t kLeastTiles = 12;
    int64_t tiles = convolution.images;
    for (const WindowAxis& axis : convolution.window.axes) {
      if (axis.stride != 1 || axis.dilation != 1)
        throw ModelError("Winograd's method takes no stride or dilation");
      // A window that holds nothing but padding has no pixel that could fail the guard.
      if (std::max(axis.pad_begin, axis.pad_end) >= axis.kernel || axis.input == 0)
        return patch_method().run(by_patches(convolution));
      tiles *= divide_up(axis.output, side_);
    }
    const int64_t filter_elements = points_ * convolution.channels * convolution.filters;
    const int64_t tile_elements = convolution.channels + std::min(convolution.filters, kBand);
    const int64_t most = filter_elements > 2 * kBlockElements
                             ? kTilesForLargeFilters
                             : std::max(kBlockElements / points_ / tile_elements, kLeastTiles);
    for_each_block(tiles, most, 0.25 * filter_elements,
                   [&](Interval block) { run_block(convolution, block); });
  }

 private:
  static constexpr int64_t kBand = 4 * kPanelWidth;
  static constexpr int64_t kTaps = 9;

  PackedConvolution by_patches(PackedConvolution convolution) const {
    convolution.packed += in_whole_panels(convolution.filters) * points_ * convolution.channels;
    return convolution;
  }

  static Interval band_at(int64_t index, int64_t filters) {
    return {index * kBand, std::min((index + 1) * kBand, in_whole_panels(filters))};
  }

  // The odd cache line keeps the points of a tile out of each other's cache sets.
  Tensor storage_for(Interval tiles, int64_t width) const {
    const int64_t lines = tiles.size() * width / kPanelWidth;
    return {kFloat32, {points_, (lines | 1) * kPanelWidth}};
  }

  void run_block(const PackedConvolution& convolution, Interval tiles) const {
    const int64_t channels = convolution.channels;
    const PackedConvolution plain = by_patches(convolution);
    const auto weights = ChannelWeights::at(
        plain.packed + in_whole_panels(convolution.filters) * kTaps * channels, channels);
    Tensor inputs = storage_for(tiles, channels);
    Tensor flags(kBool, {tiles.size()});
    const std::span<bool> qualified = flags.mutable_elements<bool>();
    parallel_for(tiles.size(), 1.0 * points_ * channels, [&](int64_t begin, int64_t end) {
      transform_winograd_inputs(convolution, weights,
                                {.side = side_,
                                 .tiles = {tiles.begin + begin, tiles.begin + end},
                                 .channels = {0, channels},
                                 .data = inputs.mutable_data<float>() + begin * channels,
                                 .point_stride = inputs.dim(1),
                                 .tile_stride = channels,
                                 .qualified = &qualified[begin]});
    });
    for (const Interval pixels : pixels_left_out(convolution.window, tiles, qualified))
      convolve_patches(plain, pixels);
    if (std::ranges::count(qualified, true) == 0) return;

    const int64_t bands = divide_up(convolution.filters, kBand);
    const double cost = 0.25 * points_ * tiles.size() * channels * kBand;
    parallel_for(bands, cost, [&](int64_t begin, int64_t end) {
      Tensor sums = storage_for(tiles, band_at(0, convolution.filters).size());
      for (int64_t band = begin; band < end; ++band)
        run_band(convolution, tiles, band_at(band, convolution.filters), inputs, qualified, sums);
    });
  }

  // The outputs of the tiles that do not qualify, in as few runs as possible.
  std::vector<Interval> pixels_left_out(const Window& window, Interval tiles,
                                        std::span<const bool> qualified) const {
    const int64_t height = window.axes[0].output;
    const int64_t width = window.axes[1].output;
    std::vector<Interval> rows;
    for (int64_t tile = tiles.begin; tile < tiles.end; ++tile) {
      if (qualified[tile - tiles.begin]) continue;
      const TileCorner corner(window, side_, tile);
      for (int64_t row = corner.row; row < std::min(corner.row + side_, height); ++row) {
        const int64_t start = (corner.image * height + row) * width;
        rows.push_back({start + corner.column, start + std::min(corner.column + side_, width)});
      }
    }
    std::ranges::sort(rows, {}, &Interval::begin);
    std::vector<Interval> runs;
    for (const Interval row : rows) {
      if (!runs.empty() && runs.back().end == row.begin)
        runs.back().end = row.end;
      else
        runs.push_back(row);
    }
    return runs;
  }

  void run_band(const PackedConvolution& convolution, Interval tiles, Interval band,
                const Tensor& inputs, std::span<bool> qualified, Tensor& sums) const {
    const int64_t channels = convolution.channels;
    const float* const end = by_patches(convolution).packed;
    const float* matrix = convolution.packed + band.begin * points_ * channels;
    for (int64_t point = 0; point < points_; ++point) {
      const float* next = matrix + band.size() * channels;
      multiply_on_this_thread({.rows = tiles.size(),
                               .depth = channels,
                               .columns = band.size(),
                               .left = {inputs.data<float>() + point * inputs.dim(1), channels},
                               .packed_right = matrix,
                               .out = sums.mutable_data<float>() + point * sums.dim(1),
                               .out_stride = band.size(),
                               .next_packed_right = next != end ? next : nullptr});
      matrix = next;
    }
    transform_winograd_outputs(convolution,
                               {.side = side_,
                                .tiles = tiles,
                                .channels = {band.begin, std::min(band.end, convolution.filters)},
                                .data = sums.mutable_data<float>(),
                                .point_stride = sums.dim(1),
                                .tile_stride = band.size(),
                                .qualified = qualified.data()});
  }

  int64_t side_;
  int64_t points_;
};

}  // namespace

const ConvolutionMethod& winograd_method(int64_t side) {
  static const WinogradMethod small(2);
  static const WinogradMethod large(4);
  return side == 2 ? small : large;
}

}  // namespace troupe::core
