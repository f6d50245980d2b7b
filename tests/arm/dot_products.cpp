// Checks the kernels that have instructions of their own on Arm, and prints which of those the
// processor has. It calls nothing that needs a library, so that a cross compiler alone builds it.

#include <bit>
#include <cmath>
#include <iostream>
#include <random>
#include <vector>

#include <hwy/detect_targets.h>

#include "compute/kernels/bfloat16_products.hpp"
#include "compute/kernels/block_panels.hpp"
#include "compute/kernels/dot_instructions.hpp"
#include "compute/kernels/rounded_rows.hpp"

namespace troupe::core {
namespace {

constexpr int64_t kDepth = 512;
constexpr int64_t kColumns = 3 * kPanelWidth;
constexpr int64_t kRows = 8;

// Each 32 are whole numbers up to 127, which they reach, so rounding changes nothing.
std::vector<float> whole_numbers(int64_t count) {
  std::minstd_rand random(count);
  std::vector<float> numbers(count);
  for (int64_t i = 0; i < count; ++i)
    numbers[i] = i % 32 == 5 ? 127 : static_cast<int>(random() % 255) - 127;
  return numbers;
}

// Compares bands of every height with plain sums, and bit for bit with each other.
bool sums_are_right(Product band, const std::vector<float>& left, const std::vector<float>& columns,
                    int64_t most_rows, decltype(sum_code_products) sum) {
  std::vector<float> earlier;
  for (band.rows = 1; band.rows <= most_rows; ++band.rows) {
    std::vector<float> sums(band.rows * kColumns);
    sum(band, {}, sums.data());
    for (size_t i = 0; i < sums.size(); ++i) {
      double want = 0;
      double magnitudes = 0;
      for (int64_t step = 0; step < kDepth; ++step) {
        const double term =
            double{left[i / kColumns * kDepth + step]} * columns[i % kColumns * kDepth + step];
        want += term;
        magnitudes += std::abs(term);
      }
      if (!(std::abs(sums[i] - want) <= 1e-6 * magnitudes)) return false;
    }
    if (!std::equal(earlier.begin(), earlier.end(), sums.begin())) return false;
    earlier = sums;
  }
  return true;
}

PlainBlock random_block(const BlockFormat& format, std::minstd_rand& random) {
  constexpr uint16_t kOne = 0x3C00;
  constexpr uint16_t kExponentOfOne = 128;
  PlainBlock block = {.scale = format.has_exponents ? kExponentOfOne : kOne, .minimum = kOne};
  for (int8_t& factor : block.factors) factor = 1 + random() % 15;
  for (int8_t& factor : block.minimum_factors) factor = random() % 16;
  for (uint32_t& quad : block.quads) quad = random() << 16 ^ random();
  return block;
}

bool multiplies_codes(const BlockFormat& format) {
  const PanelLayout layout = PanelLayout::of_blocks(format, kDepth);
  std::vector<std::byte> packed(panel_count(kColumns) * layout.panel_bytes());
  std::minstd_rand random;
  for (size_t at = 0; at < packed.size(); at += layout.block_bytes()) {
    std::array<PlainBlock, kPanelWidth> blocks;
    for (PlainBlock& block : blocks) block = random_block(format, random);
    write_blocks(format, blocks, &packed[at]);
  }
  const PackedPanels right = {packed.data(), layout};
  std::vector<float> columns(kColumns * kDepth);
  for (int64_t column = 0; column < kColumns; ++column)
    read_block_column(right, column, &columns[column * kDepth]);

  const std::vector<float> left = whole_numbers(kRows * kDepth);
  const int64_t words = Rounding::for_layout(layout).words_in_row(kDepth);
  std::vector<int32_t> rounded(kRows * words);
  for (int64_t row = 0; row < kRows; ++row)
    round_to_bytes(&left[row * kDepth], layout, &rounded[row * words]);
  const Product band = {.depth = kDepth,
                        .columns = kColumns,
                        .narrow_right = right,
                        .rounded_left = {rounded.data(), words}};
  return sums_are_right(band, left, columns, code_band_rows().most, sum_code_products);
}

bool multiplies_pairs() {
  const auto upper_half = [](float number) { return std::bit_cast<uint32_t>(number) >> 16; };
  const std::vector<float> columns = whole_numbers(kColumns * kDepth);
  std::vector<uint16_t> packed(columns.size());
  for (int64_t column = 0; column < kColumns; ++column)
    for (int64_t step = 0; step < kDepth; ++step)
      packed[(column / kPanelWidth * kDepth + step) * kPanelWidth + column % kPanelWidth] =
          upper_half(columns[column * kDepth + step]);
  const std::vector<float> left = whole_numbers(kRows * kDepth);
  std::vector<int32_t> rounded(left.size() / 2);
  for (size_t i = 0; i < rounded.size(); ++i)
    rounded[i] = static_cast<int32_t>(upper_half(left[2 * i]) | upper_half(left[2 * i + 1]) << 16);
  const PackedPanels right = {reinterpret_cast<const std::byte*>(packed.data()),
                              PanelLayout::of_pairs(kDepth)};
  const Product band = {.depth = kDepth,
                        .columns = kColumns,
                        .narrow_right = right,
                        .rounded_left = {rounded.data(), kDepth / 2}};
  return sums_are_right(band, left, columns, kBfloat16BandRows.most, sum_bfloat16_products);
}

}  // namespace
}  // namespace troupe::core

int main() {
  using namespace troupe::core;
  if (has_byte_dots(HWY_STATIC_TARGET)) std::cout << "bytes\n";
  if (multiplies_bfloat16()) std::cout << "bfloat16\n";
  for (const BlockFormat& format : kBlockFormats)
    if (!multiplies_codes(format)) std::cout << "wrong: " << format.name << "\n";
  if (multiplies_bfloat16() && !multiplies_pairs()) std::cout << "wrong: bfloat16\n";
}
