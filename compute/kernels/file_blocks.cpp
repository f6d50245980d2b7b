#include "compute/kernels/file_blocks.hpp"

#include <cstring>
#include <map>

namespace troupe::core {
namespace {

constexpr uint16_t kHalfSign = 0x8000;
constexpr int kQuadsInBlock = BlockFormat::kMostWeights / 4;
constexpr int kFactorBias = 32;

uint16_t half_at(const uint8_t* bytes) {
  uint16_t half;
  std::memcpy(&half, bytes, sizeof half);
  return half;
}

// Most fields are strips of `width` bytes, which hold `bits` of an element in each byte: the first
// `width` elements in the lowest bits, the next above those, and so on.
struct BitStrips {
  const uint8_t* bytes;
  int bits;
  int width;

  int at(int index) const { return *byte_of(index) >> shift_of(index) & mask(); }
  uint32_t quad(int number) const {
    uint32_t word;
    std::memcpy(&word, byte_of(4 * number), sizeof word);
    return word >> shift_of(4 * number) & mask() * 0x01010101U;
  }

  const uint8_t* byte_of(int index) const {
    return bytes + index / width * bits / 8 * width + index % width;
  }
  int shift_of(int index) const { return index / width * bits % 8; }
  int mask() const { return (1 << bits) - 1; }
};

void read_nibbles(const uint8_t* bytes, int quads, PlainBlock& block) {
  for (int i = 0; i < quads; ++i) block.quads[i] = BitStrips{bytes, 4, 16}.quad(i);
}

// The 32 fifth bits come first, in their order.
void read_five_bits(const uint8_t* bytes, PlainBlock& block) {
  constexpr uint32_t kBitToEachByte = 1 | 1 << 7 | 1 << 14 | 1 << 21;
  read_nibbles(bytes + 4, BlockFormat::kQuadsInRun, block);
  for (int i = 0; i < BlockFormat::kQuadsInRun; ++i)
    block.quads[i] |= (BitStrips{bytes, 4, 1}.at(i) * kBitToEachByte & 0x01010101) << 4;
}

void read_q4_0(const uint8_t* bytes, PlainBlock& block) {
  block.scale = half_at(bytes);
  read_nibbles(bytes + 2, BlockFormat::kQuadsInRun, block);
}

void read_q4_1(const uint8_t* bytes, PlainBlock& block) {
  block.scale = half_at(bytes);
  block.minimum = half_at(bytes + 2);
  read_nibbles(bytes + 4, BlockFormat::kQuadsInRun, block);
}

void read_q5_0(const uint8_t* bytes, PlainBlock& block) {
  block.scale = half_at(bytes);
  read_five_bits(bytes + 2, block);
}

void read_q5_1(const uint8_t* bytes, PlainBlock& block) {
  block.scale = half_at(bytes);
  block.minimum = half_at(bytes + 2);
  read_five_bits(bytes + 4, block);
}

void read_q8_0(const uint8_t* bytes, PlainBlock& block) {
  block.scale = half_at(bytes);
  for (int i = 0; i < BlockFormat::kQuadsInRun; ++i)
    block.quads[i] = BitStrips{bytes + 2, 8, 32}.quad(i) ^ 0x80808080;
}

// The K formats subtract their minima.
void read_q2_k(const uint8_t* bytes, PlainBlock& block) {
  for (int i = 0; i < 16; ++i) {
    block.factors[i] = bytes[i] & 0xF;
    block.minimum_factors[i] = bytes[i] >> 4;
  }
  for (int i = 0; i < kQuadsInBlock; ++i) block.quads[i] = BitStrips{bytes + 16, 2, 32}.quad(i);
  block.scale = half_at(bytes + 80);
  block.minimum = half_at(bytes + 82) ^ kHalfSign;
}

void read_q3_k(const uint8_t* bytes, PlainBlock& block) {
  for (int i = 0; i < kQuadsInBlock; ++i)
    block.quads[i] = BitStrips{bytes, 1, 32}.quad(i) << 2 | BitStrips{bytes + 32, 2, 32}.quad(i);
  for (int i = 0; i < 16; ++i)
    block.factors[i] =
        (BitStrips{bytes + 96, 4, 8}.at(i) | BitStrips{bytes + 104, 2, 4}.at(i) << 4) - kFactorBias;
  block.scale = half_at(bytes + 108);
}

// Factors have six bits. The last four groups keep their top two in the bytes of the first four.
void read_head_of_q4_k(const uint8_t* bytes, PlainBlock& block) {
  block.scale = half_at(bytes);
  block.minimum = half_at(bytes + 2) ^ kHalfSign;
  for (int i = 0; i < 4; ++i) {
    const int factor = bytes[4 + i];
    const int minimum_factor = bytes[8 + i];
    const int low_halves = bytes[12 + i];
    block.factors[i] = factor & 0x3F;
    block.minimum_factors[i] = minimum_factor & 0x3F;
    block.factors[4 + i] = (low_halves & 0xF) | factor >> 6 << 4;
    block.minimum_factors[4 + i] = low_halves >> 4 | minimum_factor >> 6 << 4;
  }
}

void read_q4_k(const uint8_t* bytes, PlainBlock& block) {
  read_head_of_q4_k(bytes, block);
  for (int i = 0; i < kQuadsInBlock; ++i) block.quads[i] = BitStrips{bytes + 16, 4, 32}.quad(i);
}

void read_q5_k(const uint8_t* bytes, PlainBlock& block) {
  read_head_of_q4_k(bytes, block);
  for (int i = 0; i < kQuadsInBlock; ++i)
    block.quads[i] =
        BitStrips{bytes + 16, 1, 32}.quad(i) << 4 | BitStrips{bytes + 48, 4, 32}.quad(i);
}

void read_q6_k(const uint8_t* bytes, PlainBlock& block) {
  for (int i = 0; i < kQuadsInBlock; ++i)
    block.quads[i] = BitStrips{bytes, 4, 64}.quad(i) | BitStrips{bytes + 128, 2, 32}.quad(i) << 4;
  std::memcpy(block.factors.data(), bytes + 192, 16);
  block.scale = half_at(bytes + 208);
}

void read_iq4_xs(const uint8_t* bytes, PlainBlock& block) {
  block.scale = half_at(bytes);
  for (int i = 0; i < 8; ++i)
    block.factors[i] =
        (BitStrips{bytes + 2, 2, 1}.at(i) << 4 | BitStrips{bytes + 4, 4, 1}.at(i)) - kFactorBias;
  read_nibbles(bytes + 8, kQuadsInBlock, block);
}

void read_mxfp4(const uint8_t* bytes, PlainBlock& block) {
  block.scale = bytes[0];
  read_nibbles(bytes + 1, BlockFormat::kQuadsInRun, block);
}

// Safetensors keep the codes two to a byte in their order.
void read_mxfp4_codes(const uint8_t* bytes, PlainBlock& block) {
  for (int i = 0; i < BlockFormat::kQuadsInRun; ++i) {
    const uint32_t pairs = bytes[2 * i] | bytes[2 * i + 1] << 16;
    block.quads[i] = (pairs | pairs << 4) & 0x0F0F0F0F;
  }
}

}  // namespace

FileBlockReader file_block_reader(const BlockFormat& format) {
  const std::map<std::string_view, FileBlockReader> readers = {
      {"Q4_0", read_q4_0},   {"Q4_1", read_q4_1},
      {"Q5_0", read_q5_0},   {"Q5_1", read_q5_1},
      {"Q8_0", read_q8_0},   {"Q2_K", read_q2_k},
      {"Q3_K", read_q3_k},   {"Q4_K", read_q4_k},
      {"Q5_K", read_q5_k},   {"Q6_K", read_q6_k},
      {"IQ4_NL", read_q4_0}, {"IQ4_XS", read_iq4_xs},
      {"MXFP4", read_mxfp4}, {kSafetensorsMxfp4, read_mxfp4_codes}};
  return readers.at(format.name);
}

}  // namespace troupe::core
