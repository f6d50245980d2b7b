#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "base/tensor.hpp"

namespace troupe::core {

// A right operand is read fastest as [panel][depth][kPanelWidth], with zeros after its last column.
// A row of a float32 panel is one cache line. The layouts are the same on every CPU.
inline constexpr int64_t kPanelWidth = 16;

constexpr int64_t panel_count(int64_t columns) {
  return columns / kPanelWidth + (columns % kPanelWidth != 0 ? 1 : 0);
}

// Each is numbered as the element type of the tensor that holds it. The narrow formats use integer
// types, so that no operator widens them on the way in.
enum class PanelFormat : uint8_t {
  kFloats = static_cast<uint8_t>(kFloat32),
  kHalves = static_cast<uint8_t>(kUint16),
  kBrainFloats = static_cast<uint8_t>(kInt16),
  kByteCodes = static_cast<uint8_t>(kInt8),
  kNibbleCodes = static_cast<uint8_t>(kUint8),
  kScaledFloat8 = static_cast<uint8_t>(kInt64),
  // Products with these round their left operand to bytes.
  kPairedNibbles = static_cast<uint8_t>(kUint32),
  kBlocks = static_cast<uint8_t>(kUint64),  // of a BlockFormat, which their size tells
  kOtherBlocks = static_cast<uint8_t>(kInt32),
};

struct BlockFormat;

// How the panels of a packed matrix lie in memory. Its tensor's type and shape say all of this.
//
// A weight that is held as a code is (code - zero) * scale. Such a panel is a run of blocks, each
// for `block` steps of depth:
//   a float32 scale for each column;
//   lines of one 32-bit word for each column, which has consecutive codes from its low bits up;
//   a zero for each column, which is a byte, or a float32 if `real_zeros`.
// With kPairedNibbles, a word has its first four codes in its bytes' low halves, and the others in
// their high halves. With kScaledFloat8, the scales are followed by a float8e4m3fn for each column,
// step after step, and by no zeros. BlockFormat describes its own blocks.
struct PanelLayout {
  static constexpr int64_t kLineBytes = kPanelWidth * sizeof(uint32_t);
  // Every block is a multiple of this, so that it has whole lines.
  static constexpr int64_t kLeastBlock = 8;
  static constexpr int64_t kLargestPairedBlock = 256;

  PanelFormat format = PanelFormat::kFloats;
  int64_t depth = 0;
  int64_t block = 0;
  bool real_zeros = false;
  const BlockFormat* block_format = nullptr;
  // For kBrainFloats: a product may round its left operand to bfloat16 too. The tensor's shape then
  // has two steps of depth in a row.
  bool is_in_pairs = false;

  // A 16-bit type stays so, and any other becomes float32.
  static PanelLayout of_floats(ElementType type, int64_t depth);
  // Of bfloat16, in pairs if the depth is even.
  static PanelLayout of_pairs(int64_t depth);
  // For codes whose scales change every `block` steps. Float32 if the depth allows no blocks.
  static PanelLayout of_codes(PanelFormat format, int64_t depth, int64_t block, bool real_zeros);
  // The depth is a whole number of blocks.
  static PanelLayout of_blocks(const BlockFormat& format, int64_t depth);
  static PanelLayout of_float8(int64_t depth, int64_t block);
  // Nothing unless this is the type and shape of a packed matrix.
  static std::optional<PanelLayout> of(ElementType type, const Shape& shape);

  ElementType type() const { return static_cast<ElementType>(format); }
  Shape shape(int64_t columns) const;

  bool has_codes() const { return block != 0; }
  bool multiplies_bytes() const {
    return block_format != nullptr || format == PanelFormat::kPairedNibbles;
  }
  int code_bits() const { return format == PanelFormat::kByteCodes ? 8 : 4; }
  int64_t zeros_offset() const { return kLineBytes + block * kPanelWidth * code_bits() / 8; }
  int64_t block_bytes() const;
  int64_t panel_bytes() const;
};

// Panels that someone else owns.
struct PackedPanels {
  const std::byte* data = nullptr;
  PanelLayout layout;

  // For a tensor that a shape rule has accepted.
  static PackedPanels of(const Tensor& packed);

  const std::byte* panel_of(int64_t column) const {
    return data + column / kPanelWidth * layout.panel_bytes();
  }
};

}  // namespace troupe::core
