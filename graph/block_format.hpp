#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <string_view>

#include "graph/panel_layout.hpp"

namespace troupe::core {

// One way to quantise a matrix, in which each row is a run of blocks, and the form that
// Troupe packs it in. Each file orders its bits in its own way, but all packed forms are one
// family:
//
//   weight = scale * factor * (level of its code - zero) + minimum * the minimum's factor
//
// A block has one scale and perhaps one minimum. Where it has several groups, each has its factors.
// In a panel, a block is these, each for all 16 columns before the next:
//   the scale, and the minimum as a float16;
//   the groups' factors as signed bytes, and then those of the minimum, in quads;
//   for each run of 32 weights, one line for each bit of a code.
// A line has a 32-bit word for each column. Its four bytes hold bits of four consecutive codes, a
// quad, so that a shift and a mask make the operand of a dot product. See CodePlane.
struct BlockFormat {
  static constexpr int kRunWeights = 32;
  static constexpr int kQuadsInRun = kRunWeights / 4;
  static constexpr int kMostWeights = 256;
  static constexpr int kMostGroups = 16;

  using Levels = std::array<uint8_t, 16>;

  // Some of the bits of a run's codes, in `bits` lines. A byte holds those of several quads, from
  // its low bits up.
  struct CodePlane {
    int bits;
    int first_line;

    constexpr int64_t offset_of(int quad) const {
      return (first_line + quad * bits / 8) * PanelLayout::kLineBytes;
    }
    constexpr int shift_of(int quad) const { return quad * bits % 8; }
    constexpr uint32_t mask() const { return ((1U << bits) - 1) * 0x01010101; }
  };

  std::string_view name;
  int weights;     // in a block
  int file_bytes;  // of a block
  int code_bits;
  int zero = 0;  // none if it has minima
  int group = kRunWeights;
  bool has_minima = false;
  // The minimum's factors lie in the high halves of the others' bytes.
  bool has_nibble_factors = false;
  bool has_exponents = false;  // the scale is a byte that means 2^(byte - 128), not a float16
  Levels levels = {};          // all 0 where a code is its own level
  // Products round their left operand to bytes, as a GGUF's reference does. With this they also
  // multiply by what that leaves, rounded in its turn, which is finer than a 16-bit float.
  bool rounds_twice = false;
  bool has_size_of_another = false;  // once packed, so its tensor needs a type of its own

  // Null for an unknown name.
  static const BlockFormat* named(std::string_view name);

  constexpr bool has_levels() const { return levels != Levels(); }
  constexpr int groups() const { return weights / group; }
  constexpr CodePlane low_plane() const {
    return {static_cast<int>(std::bit_floor<unsigned>(code_bits)), 0};
  }
  constexpr CodePlane high_plane() const {
    return {code_bits - low_plane().bits, low_plane().bits};
  }

  // In bytes, within a block of a panel.
  constexpr int64_t minimum_offset() const { return (has_exponents ? 1 : 2) * kPanelWidth; }
  constexpr int64_t factor_offset(int64_t index) const {
    return minimum_offset() + ((has_minima ? 2 : 0) + index) * kPanelWidth;
  }
  constexpr int64_t minimum_factor_offset(int64_t index, int64_t lane) const {
    return factor_offset((has_nibble_factors ? 0 : groups()) + index / 4 * 4) + 4 * lane +
           index % 4;
  }
  constexpr int64_t run_bytes() const { return code_bits * PanelLayout::kLineBytes; }
  constexpr int64_t run_offset(int64_t index) const {
    const int factors = groups() == 1 ? 0 : groups() * (has_minima && !has_nibble_factors ? 2 : 1);
    return factor_offset(factors) + index * run_bytes();
  }
  constexpr int64_t packed_bytes() const { return run_offset(weights / kRunWeights); }
};

// Each is 128 more than its value.
inline constexpr BlockFormat::Levels kNonlinearLevels = {1,   24,  45,  63,  79,  93,  106, 118,
                                                         129, 141, 153, 166, 181, 197, 217, 241};
// Each is 12 more than twice the value of a 4-bit float.
inline constexpr BlockFormat::Levels kFloat4Levels = {12, 13, 14, 15, 16, 18, 20, 24,
                                                      12, 11, 10, 9,  8,  6,  4,  0};

// Its exponents are a tensor of their own.
inline constexpr std::string_view kSafetensorsMxfp4 = "MXFP4_split";

// clang-format off
inline constexpr BlockFormat kBlockFormats[] = {
    {.name = "Q4_0",   .weights = 32,  .file_bytes = 18,  .code_bits = 4, .zero = 8},
    {.name = "Q4_1",   .weights = 32,  .file_bytes = 20,  .code_bits = 4, .has_minima = true},
    {.name = "Q5_0",   .weights = 32,  .file_bytes = 22,  .code_bits = 5, .zero = 16},
    {.name = "Q5_1",   .weights = 32,  .file_bytes = 24,  .code_bits = 5, .has_minima = true},
    {.name = "Q8_0",   .weights = 32,  .file_bytes = 34,  .code_bits = 8, .zero = 128},
    {.name = "Q2_K",   .weights = 256, .file_bytes = 84,  .code_bits = 2, .group = 16,
     .has_minima = true, .has_nibble_factors = true},
    {.name = "Q3_K",   .weights = 256, .file_bytes = 110, .code_bits = 3, .zero = 4, .group = 16},
    {.name = "Q4_K",   .weights = 256, .file_bytes = 144, .code_bits = 4, .has_minima = true},
    {.name = "Q5_K",   .weights = 256, .file_bytes = 176, .code_bits = 5, .has_minima = true},
    {.name = "Q6_K",   .weights = 256, .file_bytes = 210, .code_bits = 6, .zero = 32, .group = 16},
    {.name = "IQ4_NL", .weights = 32,  .file_bytes = 18,  .code_bits = 4, .zero = 128,
     .levels = kNonlinearLevels, .has_size_of_another = true},
    {.name = "IQ4_XS", .weights = 256, .file_bytes = 136, .code_bits = 4, .zero = 128,
     .levels = kNonlinearLevels},
    {.name = "MXFP4",  .weights = 32,  .file_bytes = 17,  .code_bits = 4, .zero = 12,
     .has_exponents = true, .levels = kFloat4Levels},
    {.name = kSafetensorsMxfp4, .weights = 32, .file_bytes = 16, .code_bits = 4, .zero = 12,
     .has_exponents = true, .levels = kFloat4Levels, .rounds_twice = true,
     .has_size_of_another = true},
};
// clang-format on

}  // namespace troupe::core
