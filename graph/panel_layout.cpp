#include "graph/panel_layout.hpp"

#include <numeric>
#include <stdexcept>

#include "graph/block_format.hpp"

namespace troupe::core {
namespace {

// The layout whose blocks would have about this many bytes. It has no depth yet.
std::optional<PanelLayout> one_block(PanelFormat format, int64_t bytes) {
  if (format == PanelFormat::kBlocks || format == PanelFormat::kOtherBlocks) {
    for (const BlockFormat& block_format : kBlockFormats) {
      const PanelLayout layout = PanelLayout::of_blocks(block_format, 0);
      if (layout.format == format && layout.block_bytes() == bytes) return layout;
    }
  }
  PanelLayout layout = {format};
  if (format == PanelFormat::kScaledFloat8) {
    layout.block = (bytes - layout.block_bytes()) / kPanelWidth;
    return layout;
  }
  if (format != PanelFormat::kByteCodes && format != PanelFormat::kNibbleCodes &&
      format != PanelFormat::kPairedNibbles)
    return std::nullopt;
  layout.real_zeros = bytes % PanelLayout::kLineBytes == 0;
  const int64_t lines = (bytes - layout.block_bytes()) / PanelLayout::kLineBytes;
  layout.block = lines * (32 / layout.code_bits());
  if (layout.block % PanelLayout::kLeastBlock != 0 ||
      (format == PanelFormat::kPairedNibbles && layout.block > PanelLayout::kLargestPairedBlock))
    return std::nullopt;
  return layout;
}

}  // namespace

PanelLayout PanelLayout::of_floats(ElementType type, int64_t depth) {
  if (type == kFloat16) return {PanelFormat::kHalves, depth};
  return {type == kBfloat16 ? PanelFormat::kBrainFloats : PanelFormat::kFloats, depth};
}

PanelLayout PanelLayout::of_pairs(int64_t depth) {
  return {.format = PanelFormat::kBrainFloats,
          .depth = depth,
          .is_in_pairs = depth > 0 && depth % 2 == 0};
}

PanelLayout PanelLayout::of_codes(PanelFormat format, int64_t depth, int64_t block,
                                  bool real_zeros) {
  if (format == PanelFormat::kPairedNibbles) block = std::gcd(block, kLargestPairedBlock);
  const int64_t common = std::gcd(depth, block);
  if (depth == 0 || common % kLeastBlock != 0) return {.depth = depth};
  return {format, depth, common, real_zeros};
}

PanelLayout PanelLayout::of_blocks(const BlockFormat& format, int64_t depth) {
  return {.format = format.has_size_of_another ? PanelFormat::kOtherBlocks : PanelFormat::kBlocks,
          .depth = depth,
          .block = format.weights,
          .block_format = &format};
}

PanelLayout PanelLayout::of_float8(int64_t depth, int64_t block) {
  return {PanelFormat::kScaledFloat8, depth, std::gcd(depth, block)};
}

std::optional<PanelLayout> PanelLayout::of(ElementType type, const Shape& shape) {
  if (shape.rank() != 3) return std::nullopt;
  const auto format = static_cast<PanelFormat>(type);
  if (type == kInt16 && shape[2] == 2 * kPanelWidth && shape[1] > 0 && shape[1] <= INT64_MAX / 2)
    return of_pairs(2 * shape[1]);
  if (type == kFloat32 || type == kUint16 || type == kInt16)
    return shape[2] == kPanelWidth ? std::optional(PanelLayout{format, shape[1]}) : std::nullopt;

  constexpr int64_t kLargestBlock = int64_t{1} << 30;
  if (shape[1] < 1 || shape[2] > kLargestBlock) return std::nullopt;
  const int64_t bytes = shape[2] * size_of(type);
  std::optional<PanelLayout> layout = one_block(format, bytes);
  if (!layout || layout->block < 1 || layout->block_bytes() != bytes ||
      __builtin_mul_overflow(shape[1], layout->block, &layout->depth))
    return std::nullopt;
  return layout;
}

Shape PanelLayout::shape(int64_t columns) const {
  if (has_codes())
    return {panel_count(columns), depth / block,
            block_bytes() / static_cast<int64_t>(size_of(type()))};
  if (is_in_pairs) return {panel_count(columns), depth / 2, 2 * kPanelWidth};
  return {panel_count(columns), depth, kPanelWidth};
}

int64_t PanelLayout::block_bytes() const {
  if (block_format != nullptr) return block_format->packed_bytes();
  if (format == PanelFormat::kScaledFloat8) return kLineBytes + block * kPanelWidth;
  return zeros_offset() + (real_zeros ? kLineBytes : kPanelWidth);
}

int64_t PanelLayout::panel_bytes() const {
  if (has_codes()) return depth / block * block_bytes();
  return depth * (format == PanelFormat::kFloats ? kLineBytes : kLineBytes / 2);
}

PackedPanels PackedPanels::of(const Tensor& packed) {
  const std::optional<PanelLayout> layout = PanelLayout::of(packed.type(), packed.shape());
  if (!layout) throw std::logic_error("not a packed matrix: " + to_string(packed));
  return {packed.data(), *layout};
}

}  // namespace troupe::core
