#include "compute/kernels/block_panels.hpp"

#include <cmath>
#include <cstring>
#include <vector>

#include "base/narrow_float.hpp"
#include "compute/kernels/narrow_packing.hpp"

namespace troupe::core {
namespace {

constexpr int kQuadsInRun = BlockFormat::kQuadsInRun;

// A column's element of the field that starts there. Fields are aligned for their types.
template <class T>
T& in_lane(std::byte* field, int64_t lane) {
  return reinterpret_cast<T*>(field)[lane];
}

template <class T>
T in_lane(const std::byte* field, int64_t lane) {
  return reinterpret_cast<const T*>(field)[lane];
}

void write_scales(const BlockFormat& format, const PlainBlock& block, int64_t lane, std::byte* to) {
  if (format.has_exponents)
    in_lane<uint8_t>(to, lane) = block.scale;
  else
    in_lane<uint16_t>(to, lane) = block.scale;
  if (format.has_minima) in_lane<uint16_t>(to + format.minimum_offset(), lane) = block.minimum;
  if (format.groups() == 1) return;
  for (int i = 0; i < format.groups(); ++i) {
    in_lane<int8_t>(to + format.factor_offset(i), lane) |= block.factors[i];
    if (format.has_minima)
      to[format.minimum_factor_offset(i, lane)] |=
          static_cast<std::byte>(block.minimum_factors[i] << (format.has_nibble_factors ? 4 : 0));
  }
}

// The bits of a run's codes from `first_bit` on.
void write_plane(BlockFormat::CodePlane plane, const uint32_t* quads, int first_bit, int64_t lane,
                 std::byte* run) {
  if (plane.bits == 0) return;
  for (int quad = 0; quad < kQuadsInRun; ++quad)
    in_lane<uint32_t>(run + plane.offset_of(quad), lane) |=
        (quads[quad] >> first_bit & plane.mask()) << plane.shift_of(quad);
}

// Into zeros.
void write_block(const BlockFormat& format, const PlainBlock& block, int64_t lane, std::byte* to) {
  write_scales(format, block, lane, to);
  const BlockFormat::CodePlane low = format.low_plane();
  for (int run = 0; run < format.weights / BlockFormat::kRunWeights; ++run) {
    const uint32_t* quads = &block.quads[run * kQuadsInRun];
    write_plane(low, quads, 0, lane, to + format.run_offset(run));
    write_plane(format.high_plane(), quads, low.bits, lane, to + format.run_offset(run));
  }
}

struct GroupScales {
  float scale;
  float minimum = 0;
};

GroupScales read_scales(const BlockFormat& format, const std::byte* block, int group,
                        int64_t lane) {
  constexpr int kExponentBias = 128;
  if (format.has_exponents)
    return {std::ldexp(1.0F, in_lane<uint8_t>(block, lane) - kExponentBias)};
  const auto half = [&](int64_t offset) {
    return decode_narrow(kFloat16, in_lane<uint16_t>(block + offset, lane));
  };
  const GroupScales whole = {half(0), format.has_minima ? half(format.minimum_offset()) : 0};
  if (format.groups() == 1) return whole;
  const int8_t factor = in_lane<int8_t>(block + format.factor_offset(group), lane);
  if (!format.has_minima) return {whole.scale * factor};
  const auto other = static_cast<int>(block[format.minimum_factor_offset(group, lane)]);
  if (format.has_nibble_factors)
    return {whole.scale * (factor & 0xF), whole.minimum * (other >> 4)};
  return {whole.scale * factor, whole.minimum * other};
}

uint32_t read_quad(const BlockFormat& format, const std::byte* block, int number, int64_t lane) {
  const std::byte* run = block + format.run_offset(number / kQuadsInRun);
  const int quad = number % kQuadsInRun;
  const auto bits_in = [&](BlockFormat::CodePlane plane) {
    if (plane.bits == 0) return 0U;
    return in_lane<uint32_t>(run + plane.offset_of(quad), lane) >> plane.shift_of(quad) &
           plane.mask();
  };
  return bits_in(format.low_plane()) | bits_in(format.high_plane()) << format.low_plane().bits;
}

}  // namespace

void write_blocks(const BlockFormat& format, std::span<const PlainBlock> blocks, std::byte* to) {
  std::memset(to, 0, format.packed_bytes());
  for (int64_t lane = 0; lane < std::ssize(blocks); ++lane)
    write_block(format, blocks[lane], lane, to);
}

void pack_block_columns(const Tensor& blocks, const Tensor& exponents, Tensor& packed) {
  const BlockFormat& format = *PackedPanels::of(packed).layout.block_format;
  const FileBlockReader read = file_block_reader(format);
  const int64_t count = packed.dim(1);
  for_each_panel(blocks.dim(0), packed, [&](int64_t column, int64_t width, std::byte* to) {
    std::vector<PlainBlock> row(width);
    for (int64_t index = 0; index < count; ++index, to += format.packed_bytes()) {
      for (int64_t lane = 0; lane < width; ++lane) {
        const int64_t place = (column + lane) * count + index;
        read(blocks.data<uint8_t>() + place * format.file_bytes, row[lane]);
        if (exponents) row[lane].scale = exponents.data<uint8_t>()[place];
      }
      write_blocks(format, row, to);
    }
  });
}

void read_block_column(const PackedPanels& from, int64_t column, float* to) {
  const BlockFormat& format = *from.layout.block_format;
  const bool has_levels = format.has_levels();
  const int64_t lane = column % kPanelWidth;
  const int quads_in_group = format.group / 4;
  const std::byte* block = from.panel_of(column);
  for (int64_t step = 0; step < from.layout.depth; step += format.weights) {
    for (int group = 0; group < format.groups(); ++group) {
      const auto [scale, minimum] = read_scales(format, block, group, lane);
      for (int quad = 0; quad < quads_in_group; ++quad) {
        const uint32_t codes = read_quad(format, block, group * quads_in_group + quad, lane);
        for (const uint8_t code : std::bit_cast<std::array<uint8_t, 4>>(codes))
          *to++ = scale * ((has_levels ? format.levels[code] : code) - format.zero) + minimum;
      }
    }
    block += format.packed_bytes();
  }
}

}  // namespace troupe::core
