#include "compute/kernels/winograd_tiles.hpp"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "compute/kernels/winograd_tiles.cpp"
#include <hwy/foreach_target.h>

#include "compute/kernels/simd_math-inl.hpp"
#include "compute/kernels/vector_steps-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace troupe::core::HWY_NAMESPACE {
namespace winograd {

using Tag = hn::CappedTag<float, kWinogradChannelUnit>;
using Vector = hn::Vec<Tag>;

constexpr int64_t kLanes = hn::MaxLanes(Tag());
constexpr float kNear = kWinogradNear;
constexpr float kFar = kWinogradFar;

// factor * v + rest
HWY_INLINE Vector plus(float factor, Vector v, Vector rest) {
  return hn::MulAdd(hn::Set(Tag(), factor), v, rest);
}

// Both transforms work along one axis, in place.
HWY_INLINE void evaluate(Vector (&v)[4]) {
  const Vector sum = hn::Add(v[2], v[1]);
  v[0] = hn::Sub(v[2], v[0]);
  v[3] = hn::Sub(v[3], v[1]);
  v[2] = hn::Sub(v[2], v[1]);
  v[1] = sum;
}

HWY_INLINE void evaluate(Vector (&v)[6]) {
  constexpr float kNear2 = kNear * kNear;
  constexpr float kFar2 = kFar * kFar;
  const Vector near_even = plus(-kFar2, v[2], v[4]);
  const Vector near_odd = plus(-kFar2, v[1], v[3]);
  const Vector far_even = plus(-kNear2, v[2], v[4]);
  const Vector far_odd = plus(-kNear2, v[1], v[3]);
  v[0] = plus(kNear2 * kFar2, v[0], plus(-kNear2 - kFar2, v[2], v[4]));
  v[5] = plus(kNear2 * kFar2, v[1], plus(-kNear2 - kFar2, v[3], v[5]));
  v[1] = plus(kNear, near_odd, near_even);
  v[2] = plus(-kNear, near_odd, near_even);
  v[3] = plus(kFar, far_odd, far_even);
  v[4] = plus(-kFar, far_odd, far_even);
}

// Leaves two vectors fewer.
HWY_INLINE void interpolate(Vector (&v)[4]) {
  v[0] = hn::Add(v[0], hn::Add(v[1], v[2]));
  v[1] = hn::Add(v[3], hn::Sub(v[1], v[2]));
}

HWY_INLINE void interpolate(Vector (&v)[6]) {
  const Vector near_even = hn::Add(v[1], v[2]);
  const Vector near_odd = hn::Mul(hn::Sub(v[1], v[2]), hn::Set(Tag(), kNear));
  const Vector far_even = hn::Add(v[3], v[4]);
  const Vector far_odd = hn::Sub(v[3], v[4]);
  v[0] = hn::Add(v[0], hn::Add(near_even, far_even));
  v[1] = plus(kFar, far_odd, near_odd);
  v[2] = plus(kFar * kFar, far_even, hn::Mul(near_even, hn::Set(Tag(), kNear * kNear)));
  v[3] = plus(kFar * kFar * kFar, far_odd, plus(kNear * kNear, near_odd, v[5]));
}

// Compares energies, which are sums of squares, lane by lane. NaN and overflow fail the comparison.
template <int kPoints>
bool has_witnesses(const float* const (&pixels)[kPoints][kPoints], const ChannelWeights& weights,
                   int64_t channels) {
  // Of an even share of the tile. Values 50 times a pixel's norm fail, and trained networks pass.
  constexpr float kLeastShare = 0x1p-9F;
  // Keeps the sums from being subnormal, which would stall the processor.
  constexpr float kFloor = 0x1p-100F;
  const Tag tag;
  const hn::RebindToUnsigned<Tag> bits;
  Vector witnessed[kPoints * kPoints];
  int count = 0;
  Vector total = hn::Zero(tag);
  for (const auto& row : pixels) {
    for (const float* pixel : row) {
      if (pixel == nullptr) continue;
      Vector energy = hn::Set(tag, kFloor);
      Vector of_witnesses = energy;
      for (int64_t channel = 0; channel < channels; channel += kLanes) {
        const Vector x = hn::LoadU(tag, pixel + channel);
        const Vector term = hn::Mul(x, hn::LoadU(tag, weights.gains + channel));
        const auto last =
            hn::BitCast(bits, hn::And(x, hn::LoadU(tag, weights.last_bits + channel)));
        const auto is_no_witness = hn::RebindMask(tag, hn::Eq(last, hn::Zero(bits)));
        energy = hn::MulAdd(term, term, energy);
        of_witnesses =
            hn::IfThenElse(is_no_witness, of_witnesses, hn::MulAdd(term, term, of_witnesses));
      }
      total = hn::Add(total, energy);
      witnessed[count++] = of_witnesses;
    }
  }
  const Vector least =
      plus(kLeastShare / (kPoints * kPoints), hn::SumOfLanes(tag, total), hn::Set(tag, kFloor));
  for (int i = 0; i < count; ++i)
    if (hn::AllFalse(tag, hn::Gt(witnessed[i], least))) return false;
  return true;
}

template <int kSide>
void transform_input_tile(const PackedConvolution& convolution, const ChannelWeights& weights,
                          const WinogradBlock& block, int64_t tile) {
  constexpr int kPoints = kSide + 2;
  const Tag tag;
  const WindowAxis& down = convolution.window.axes[0];
  const WindowAxis& across = convolution.window.axes[1];
  const TileCorner corner(convolution.window, kSide, tile);
  const float* pixels[kPoints][kPoints];  // null in the padding
  for (int i = 0; i < kPoints; ++i) {
    for (int j = 0; j < kPoints; ++j) {
      const int64_t row = corner.row + i - down.pad_begin;
      const int64_t column = corner.column + j - across.pad_begin;
      const int64_t pixel = (corner.image * down.input + row) * across.input + column;
      const bool is_inside = row >= 0 && row < down.input && column >= 0 && column < across.input;
      pixels[i][j] = is_inside ? convolution.x + pixel * convolution.channels : nullptr;
    }
  }
  const int64_t point_stride = block.point_stride;
  const Interval channels = block.channels;
  float* const points = block.data + (tile - block.tiles.begin) * block.tile_stride;
  const bool qualifies = has_witnesses(pixels, weights, convolution.channels);
  block.qualified[tile - block.tiles.begin] = qualifies;
  if (!qualifies) {
    for (int point = 0; point < kPoints * kPoints; ++point)
      std::fill_n(points + point * point_stride, channels.size(), 0.0F);
    return;
  }
  for (int64_t channel = channels.begin; channel < channels.end; channel += kLanes) {
    Vector halfway[kPoints][kPoints];
    for (int i = 0; i < kPoints; ++i) {
      Vector line[kPoints];
      TROUPE_UNROLLED(j, kPoints) {
        line[j] = pixels[i][j] != nullptr ? hn::LoadU(tag, pixels[i][j] + channel) : hn::Zero(tag);
      }
      evaluate(line);
      TROUPE_UNROLLED(j, kPoints) halfway[j][i] = line[j];
    }
    for (int j = 0; j < kPoints; ++j) {
      Vector line[kPoints];
      TROUPE_UNROLLED(i, kPoints) line[i] = halfway[j][i];
      evaluate(line);
      float* to = points + j * point_stride + (channel - channels.begin);
      TROUPE_UNROLLED(i, kPoints) hn::StoreU(line[i], tag, to + i * kPoints * point_stride);
    }
  }
}

template <int kSide>
void transform_output_tile(const PackedConvolution& convolution, const WinogradBlock& block,
                           int64_t tile) {
  constexpr int kPoints = kSide + 2;
  const Tag tag;
  const int64_t height = convolution.window.axes[0].output;
  const int64_t width = convolution.window.axes[1].output;
  const int64_t filters = convolution.filters;
  const TileCorner corner(convolution.window, kSide, tile);
  const int64_t rows = std::min<int64_t>(kSide, height - corner.row);
  const int64_t columns = std::min<int64_t>(kSide, width - corner.column);
  const int64_t first = ((corner.image * height + corner.row) * width + corner.column) * filters;
  const int64_t point_stride = block.point_stride;
  const Interval channels = block.channels;
  const float* const points = block.data + (tile - block.tiles.begin) * block.tile_stride;
  const ChannelScaling scaling = convolution.scaling;
  const float* const residual = convolution.residual;
  float* const y = convolution.y;
  const bool rectifies = convolution.activation == Activation::kRelu;

  for (int64_t channel = channels.begin; channel < channels.end; channel += kLanes) {
    Vector halfway[kSide][kPoints];
    for (int j = 0; j < kPoints; ++j) {
      const float* from = points + j * point_stride + (channel - channels.begin);
      Vector line[kPoints];
      TROUPE_UNROLLED(i, kPoints) line[i] = hn::LoadU(tag, from + i * kPoints * point_stride);
      interpolate(line);
      TROUPE_UNROLLED(i, kSide) halfway[i][j] = line[i];
    }
    const int64_t count = std::min(kLanes, channels.end - channel);
    const auto part_of = [&](const float* list, float neutral) HWY_ATTR {
      return list != nullptr ? simd::load_some(tag, list + channel, count) : hn::Set(tag, neutral);
    };
    const Vector bias = part_of(convolution.bias, 0);
    const Vector factors = part_of(scaling.factors, 1);
    const Vector shifts = part_of(scaling.shifts, -0.0F);
    for (int64_t i = 0; i < rows; ++i) {
      Vector line[kPoints];
      TROUPE_UNROLLED(j, kPoints) line[j] = halfway[i][j];
      interpolate(line);
      TROUPE_UNROLLED(j, kSide) {
        if (j >= columns) break;
        const int64_t at = first + (i * width + j) * filters + channel;
        Vector value = hn::Add(simd::rounded_product(hn::Add(line[j], bias), factors), shifts);
        if (residual != nullptr) value = hn::Add(value, simd::load_some(tag, residual + at, count));
        simd::store_some(rectifies ? simd::relu(value) : value, tag, y + at, count);
      }
    }
  }
  if (rectifies || convolution.activation == Activation::kNone) return;
  for (int64_t i = 0; i < rows; ++i)
    for (int64_t j = 0; j < columns; ++j)
      activate(convolution.activation,
               std::span(y + first + (i * width + j) * filters + channels.begin, channels.size()));
}

void transform_input_tiles(const PackedConvolution& convolution, const ChannelWeights& weights,
                           const WinogradBlock& block) {
  const auto transform = block.side == 2 ? transform_input_tile<2> : transform_input_tile<4>;
  for (int64_t tile = block.tiles.begin; tile < block.tiles.end; ++tile)
    transform(convolution, weights, block, tile);
}

void transform_output_tiles(const PackedConvolution& convolution, const WinogradBlock& block) {
  const auto transform = block.side == 2 ? transform_output_tile<2> : transform_output_tile<4>;
  for (int64_t tile = block.tiles.begin; tile < block.tiles.end; ++tile)
    if (block.qualified[tile - block.tiles.begin]) transform(convolution, block, tile);
}

}  // namespace winograd

using winograd::transform_input_tiles;
using winograd::transform_output_tiles;

}  // namespace troupe::core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace troupe::core {

HWY_EXPORT(transform_input_tiles);
HWY_EXPORT(transform_output_tiles);

void transform_winograd_inputs(const PackedConvolution& convolution, const ChannelWeights& weights,
                               const WinogradBlock& block) {
  HWY_DYNAMIC_DISPATCH(transform_input_tiles)(convolution, weights, block);
}

void transform_winograd_outputs(const PackedConvolution& convolution, const WinogradBlock& block) {
  HWY_DYNAMIC_DISPATCH(transform_output_tiles)(convolution, block);
}

}  // namespace troupe::core
#endif
