#include <cmath>
#include <numeric>
#include <random>

#include <gtest/gtest.h>

#include "compute/kernel.hpp"
#include "compute/ops/composition.hpp"
#include "graph/block_format.hpp"
#include "tests/support/literals.hpp"
#include "tests/support/operator_rows.hpp"
#include "tests/support/simd_targets.hpp"

namespace troupe::core {
namespace {

constexpr int64_t kFittedColumns = 19;
constexpr int64_t kFittedDepth = 512;
constexpr std::string_view kFittedFormats[] = {"Q8_0", "Q6_K", "Q5_0", "IQ4_XS", "IQ4_NL"};

Tensor normal_weights(float deviation) {
  std::minstd_rand random;
  Tensor table(kFloat32, {kFittedColumns, kFittedDepth});
  for (float& weight : table.mutable_elements<float>())
    weight = std::normal_distribution<float>(0, deviation)(random);
  return table;
}

Tensor as_held_in(std::string_view format, const Tensor& table) {
  const Kernel pack(parse_operation(fmt::format(
      "troupe.PackMatrix transposed=1 columns={} compression={}", kFittedColumns, format)));
  const Kernel gather(
      parse_operation(fmt::format("troupe.GatherColumns columns={}", kFittedColumns)));
  std::vector<int64_t> all(kFittedColumns);
  std::iota(all.begin(), all.end(), 0);
  return result_of(gather, {result_of(pack, {table}), Tensor::list(all)});
}

double relative_error(const Tensor& held, const Tensor& table) {
  double errors = 0;
  double squares = 0;
  for (int64_t i = 0; i < table.size(); ++i) {
    errors += std::pow(held.data<float>()[i] - table.data<float>()[i], 2);
    squares += std::pow(table.data<float>()[i], 2);
  }
  return std::sqrt(errors / squares);
}

TEST(BlockFitting, BeatsPlainRounding) {
  // With the extreme on the lowest level, n bits leave about 1.37 / 2^n of normal weights in groups
  // of 32, and 1.2 / 2^n in groups of 16. Bytes are not searched.
  const std::pair<std::string_view, double> cases[] = {
      {"Q8_0", 0.0056}, {"Q6_K", 0.0175}, {"Q5_0", 0.041}, {"IQ4_XS", 0.077}, {"IQ4_NL", 0.077}};
  on_every_simd_target([&] {
    for (const float deviation : {0.002F, 1000.0F}) {
      const Tensor table = normal_weights(deviation);
      for (const auto& [format, most] : cases)
        EXPECT_LT(relative_error(as_held_in(format, table), table), most) << format;
    }
  });
}

TEST(BlockFitting, KeepsWeightsThatAreLevelsAlready) {
  for (const std::string_view name : {"Q8_0", "Q5_0", "IQ4_NL"}) {
    const BlockFormat& format = *BlockFormat::named(name);
    Tensor table(kFloat32, {kFittedColumns, kFittedDepth});
    for (int64_t i = 0; i < table.size(); ++i) {
      const int code = name == "Q8_0" ? 1 + i % 32 * 7 : i * 5 % (1 << format.code_bits);
      const int level = (format.has_levels() ? format.levels[code] : code) - format.zero;
      table.mutable_data<float>()[i] = level * (i / 32 % 2 == 0 ? 0.25F : -3.0F);
    }
    EXPECT_EQ(relative_error(as_held_in(name, table), table), 0) << name;
  }
}

TEST(BlockFitting, KeepsZerosAndWhatIsNotFiniteToTheirBlocks) {
  Tensor table = normal_weights(1);
  float* const weights = table.mutable_data<float>();
  std::fill_n(weights, kFittedDepth, 0);
  weights[kFittedDepth + 3] = NAN;
  weights[2 * kFittedDepth + 3] = -INFINITY;
  on_every_simd_target([&] {
    for (const std::string_view format : kFittedFormats) {
      const Tensor held = as_held_in(format, table);
      const int64_t block = BlockFormat::named(format)->weights;
      for (int64_t i = 0; i < held.size(); ++i) {
        const int64_t column = i / kFittedDepth;
        const bool is_spoilt = (column == 1 || column == 2) && i % kFittedDepth < block;
        ASSERT_EQ(std::isnan(held.data<float>()[i]), is_spoilt) << format << " at " << i;
        ASSERT_TRUE(column > 0 || held.data<float>()[i] == 0) << format;
      }
    }
  });
}

// Their scales are subnormal in float16.
TEST(BlockFitting, CutsNoSmallWeightsOff) {
  const Tensor table = normal_weights(1e-5F);
  EXPECT_LT(relative_error(as_held_in("Q8_0", table), table), 0.007);
  EXPECT_LT(relative_error(as_held_in("IQ4_NL", table), table), 0.1);
}

TEST(BlockFitting, RefusesWhatItCannotHold) {
  for (const std::string_view format : kFittedFormats)
    EXPECT_THROW(as_held_in(format, normal_weights(1e12F)), ModelError) << format;
  expect_inferred({{"a part of a block",
                    "troupe.PackMatrix columns=2 compression=Q8_0",
                    {"f32[48,2]"},
                    "a depth of 48 is no whole number of Q8_0 blocks"}});
}

}  // namespace
}  // namespace troupe::core
