#include "graph/panel_layout.hpp"

#include <numeric>
#include <stdexcept>

namespace troupe::core {

PanelLayout PanelLayout::of_floats(ElementType type, int64_t depth) {
  if (type == kFloat16) return {PanelFormat::kHalves, depth};
  return {type == kBfloat16 ? PanelFormat::kBrainFloats : PanelFormat::kFloats, depth};
}

PanelLayout PanelLayout::of_codes(PanelFormat format, int64_t depth, int64_t block,
                                  bool real_zeros) {
  if (format == PanelFormat::kPairedNibbles) block = std::gcd(block, kLargestPairedBlock);
  const int64_t common = std::gcd(depth, block);
  if (depth == 0 || common % kLeastBlock != 0) return {.depth = depth};
  return {format, depth, common, real_zeros};
}

std::optional<PanelLayout> PanelLayout::of(ElementType type, const Shape& shape) {
  if (shape.rank() != 3) return std::nullopt;
  PanelLayout layout = {static_cast<PanelFormat>(type), shape[1]};
  if (type == kFloat32 || type == kUint16 || type == kInt16)
    return shape[2] == kPanelWidth ? std::optional(layout) : std::nullopt;
  if (type != kInt8 && type != kUint8 && type != kUint32) return std::nullopt;

  constexpr int64_t kLargestBlock = int64_t{1} << 30;
  if (shape[2] > kLargestBlock) return std::nullopt;
  const int64_t block_bytes = shape[2] * size_of(type);
  layout.real_zeros = block_bytes % kLineBytes == 0;
  const int64_t lines = (block_bytes - layout.block_bytes()) / kLineBytes;
  layout.block = lines * (32 / layout.code_bits());
  if (lines < 1 || layout.block % kLeastBlock != 0 || layout.block_bytes() != block_bytes ||
      (layout.format == PanelFormat::kPairedNibbles && layout.block > kLargestPairedBlock) ||
      __builtin_mul_overflow(shape[1], layout.block, &layout.depth))
    return std::nullopt;
  return layout;
}

Shape PanelLayout::shape(int64_t columns) const {
  if (has_codes())
    return {panel_count(columns), depth / block,
            block_bytes() / static_cast<int64_t>(size_of(type()))};
  return {panel_count(columns), depth, kPanelWidth};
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
