// tests/python/test_gguf_types.py holds the decoded values to those of the gguf package.

#include <cmath>
#include <numeric>
#include <random>

#include <gtest/gtest.h>

#include "base/numbers.hpp"
#include "compute/kernel.hpp"
#include "compute/ops/composition.hpp"
#include "compute/parallel.hpp"
#include "graph/block_format.hpp"
#include "tests/support/literals.hpp"
#include "tests/support/operator_rows.hpp"
#include "tests/support/random_blocks.hpp"
#include "tests/support/random_floats.hpp"
#include "tests/support/simd_targets.hpp"

namespace troupe::core {
namespace {

constexpr int64_t kBlockColumns = 70;
constexpr int64_t kBlockDepth = 1024;

Tensor computed_by(const std::string& operation, const std::vector<Value>& inputs) {
  return result_of(Kernel(parse_operation(operation)), inputs);
}

Tensor normal_floats(const Shape& shape) {
  return random_floats(shape, std::normal_distribution<float>());
}

Tensor packed_blocks(const BlockFormat& format, int64_t columns = kBlockColumns) {
  Tensor exponents;
  if (format.name == kSafetensorsMxfp4)
    exponents = random_exponents({columns, kBlockDepth / format.weights});
  return computed_by(fmt::format("troupe.PackBlocks format={}", format.name),
                     {random_blocks(format, columns, kBlockDepth), exponents});
}

// Of kBlockDepth by kBlockColumns.
std::vector<std::pair<std::string, Tensor>> quantized_matrices() {
  std::vector<std::pair<std::string, Tensor>> matrices;
  for (const BlockFormat& format : kBlockFormats)
    matrices.emplace_back(format.name, packed_blocks(format));
  for (const int64_t block : {16, 32, 128})
    matrices.emplace_back(
        fmt::format("MatMulNBits in blocks of {}", block),
        computed_by(fmt::format("troupe.PackQuantized K={} N={} block_size={} accuracy_level=4",
                                kBlockDepth, kBlockColumns, block),
                    {random_bytes({kBlockColumns, kBlockDepth / 2}),
                     normal_floats({kBlockColumns, kBlockDepth / block})}));
  matrices.emplace_back("float8", computed_by("troupe.PackFloat8 block=128",
                                              {random_float8s({kBlockColumns, kBlockDepth}),
                                               normal_floats({kBlockColumns, kBlockDepth / 128})}));
  return matrices;
}

Tensor times(const Tensor& x, const Tensor& packed, int64_t columns = kBlockColumns) {
  return computed_by(fmt::format("troupe.Linear columns={}", columns), {x, packed});
}

Tensor columns_in(const Tensor& packed, int64_t columns) {
  std::vector<int64_t> all(columns);
  std::iota(all.begin(), all.end(), 0);
  return computed_by(fmt::format("troupe.GatherColumns columns={}", columns),
                     {packed, Tensor::list(all)});
}

// Each 16 are whole numbers up to 127, which they reach, times a power of two for each 128.
Tensor rows_that_round_exactly(int64_t rows) {
  std::minstd_rand random(rows);
  Tensor x(kFloat32, {rows, kBlockDepth});
  for (int64_t i = 0; i < x.size(); ++i) {
    const int whole = i % 16 == 5 ? 127 : static_cast<int>(random() % 255) - 127;
    x.mutable_data<float>()[i] = std::ldexp(whole, -static_cast<int>(i / 128 % 3));
  }
  return x;
}

// The tolerance is a share of the sum of the terms' magnitudes.
void expect_product_of_decoded(const Tensor& x, const Tensor& packed, double tolerance) {
  const Tensor weights = columns_in(packed, kBlockColumns);
  std::vector<double> sums(x.dim(0) * kBlockColumns);
  std::vector<double> magnitudes(sums.size());
  for (size_t i = 0; i < sums.size(); ++i) {
    const float* row = x.data<float>() + i / kBlockColumns * kBlockDepth;
    const float* column = weights.data<float>() + i % kBlockColumns * kBlockDepth;
    for (int64_t step = 0; step < kBlockDepth; ++step) {
      sums[i] += double{row[step]} * column[step];
      magnitudes[i] += std::abs(double{row[step]} * column[step]);
    }
  }
  on_every_simd_target([&] {
    const std::vector<double> got = to_numbers(times(x, packed));
    for (size_t i = 0; i < sums.size(); ++i)
      ASSERT_NEAR(got[i], sums[i], tolerance * magnitudes[i]);
  });
}

TEST(PackedBlocks, MultiplyAsTheirDecodedValues) {
  for (const auto& [name, packed] : quantized_matrices()) {
    SCOPED_TRACE(name);
    expect_product_of_decoded(rows_that_round_exactly(19), packed, 1e-6);
    const bool is_from_safetensors = name == kSafetensorsMxfp4 || name == "float8";
    expect_product_of_decoded(normal_floats({3, kBlockDepth}), packed,
                              is_from_safetensors ? 1e-5 : 2e-3);
  }
}

TEST(PackedBlocks, GiveARowTheSameBitsWhateverTheRowsAndThreads) {
  const Tensor x = normal_floats({150, kBlockDepth});
  ThreadPool pool(3);
  for (const auto& [name, packed] : quantized_matrices()) {
    SCOPED_TRACE(name);
    on_every_simd_target([&, &packed = packed] {
      Tensor all;
      run_serially([&] { all = times(x, packed); });
      for (const int64_t rows : {1, 2, 3, 4, 5, 7, 8, 9, 14, 16, 17, 149})
        pool.execute([&] {
          EXPECT_TRUE(times(x.view(kBlockDepth, {rows, kBlockDepth}), packed) ==
                      all.view(kBlockColumns, {rows, kBlockColumns}))
              << rows << " rows";
        });
    });
  }
}

// The rows and the columns are too many for one block of the cache.
TEST(PackedBlocks, OfDifferentFormatsGateEachOther) {
  constexpr int64_t kColumns = 330;
  const Tensor gate = packed_blocks(*BlockFormat::named("Q4_K"), kColumns);
  const Tensor up = packed_blocks(*BlockFormat::named("Q6_K"), kColumns);
  const Tensor floats =
      computed_by("troupe.PackMatrix columns=330", {normal_floats({kBlockDepth, kColumns})});
  const Tensor x = normal_floats({1301, kBlockDepth});
  const Tensor last_row = x.view(1300 * kBlockDepth, {1, kBlockDepth});
  ThreadPool pool(2);
  for (const Tensor& other : {gate, up, floats})
    pool.execute([&] {
      const Tensor gated = computed_by(
          "troupe.LinearGroup columns=[330,330] scales=[1.0,1.0] activations=[0,0] gated=1",
          {x, gate, Value(), other});
      EXPECT_TRUE(gated ==
                  computed_by("Mul", {times(x, gate, kColumns), times(x, other, kColumns)}));
      EXPECT_TRUE(
          gated.view(1300 * kColumns, {1, kColumns}) ==
          computed_by("Mul", {times(last_row, gate, kColumns), times(last_row, other, kColumns)}));
    });
}

TEST(PackedBlocks, GiveEachSlotTheBitsOfItsOwnProduct) {
  constexpr int64_t kRows = 21;
  const Tensor nibbles = packed_blocks(*BlockFormat::named("Q4_K"));
  const Tensor bytes = packed_blocks(*BlockFormat::named("Q8_0"));
  const Tensor x = normal_floats({kRows, kBlockDepth});
  Tensor choices(kInt64, {kRows, 2});
  for (int64_t slot = 0; slot < choices.size(); ++slot) set_integer(choices, slot, slot % 3 % 2);
  for (const Tensor& second : {nibbles, bytes}) {
    const Tensor got = computed_by(fmt::format("troupe.GroupedLinear columns={}", kBlockColumns),
                                   {x, choices, Value(), nibbles, second});
    const Tensor alone[] = {times(x, nibbles), times(x, second)};
    for (int64_t slot = 0; slot < choices.size(); ++slot)
      EXPECT_TRUE(got.view(slot * kBlockColumns, {kBlockColumns}) ==
                  alone[integer_at(choices, slot)].view(slot / 2 * kBlockColumns, {kBlockColumns}));
  }
}

TEST(PackedBlocks, KeepWhatIsNotFiniteToItsRow) {
  for (const auto& [name, packed] : quantized_matrices()) {
    Tensor x = normal_floats({3, kBlockDepth});
    x.mutable_data<float>()[40] = NAN;
    x.mutable_data<float>()[2 * kBlockDepth + 7] = INFINITY;
    const std::vector<double> sums = to_numbers(times(x, packed));
    for (size_t i = 0; i < sums.size(); ++i)
      ASSERT_EQ(std::isfinite(sums[i]), i / kBlockColumns == 1) << name;
  }
}

TEST(PackedBlocks, TakeAboutTheRoomOfTheirFileAndAreToldApart) {
  for (const BlockFormat& format : kBlockFormats) {
    const int file_bytes = format.file_bytes + (format.name == kSafetensorsMxfp4 ? 1 : 0);
    EXPECT_LE(format.packed_bytes(), 1.04 * kPanelWidth * file_bytes) << format.name;
    const PanelLayout layout = PanelLayout::of_blocks(format, format.weights);
    EXPECT_EQ(PanelLayout::of(layout.type(), layout.shape(1))->block_format, &format);
  }
}

TEST(PackFloat8, KeepsEveryValue) {
  Tensor values(kFloat8E4M3Fn, {256, 1});
  std::iota(values.mutable_data<uint8_t>(), values.mutable_data<uint8_t>() + 256, 0);
  const Tensor scales = normal_floats({256, 1});
  const Tensor packed = computed_by("troupe.PackFloat8 block=128", {values, scales});
  on_every_simd_target([&] {
    const Tensor got = columns_in(packed, 256);
    for (int64_t i = 0; i < 256; ++i) {
      const auto want = static_cast<float>(number_at(values, i) * number_at(scales, i));
      EXPECT_TRUE(std::isnan(want) ? std::isnan(number_at(got, i)) : number_at(got, i) == want)
          << i;
    }
  });
}

TEST(PackBlocks, RefusesWhatIsNotItsFormat) {
  expect_inferred({
      {"a part of a block",
       "troupe.PackBlocks format=Q4_0",
       {"u8[2,20]"},
       "the rows of uint8[2,20] are not Q4_0 blocks"},
      {"only MXFP4 has exponents",
       "troupe.PackBlocks format=Q4_0",
       {"u8[2,18]", "u8[2,1]"},
       "the rows of uint8[2,18] are not Q4_0 blocks"},
      {"an unknown name",
       "troupe.PackBlocks format=IQ1_S",
       {"u8[2,50]"},
       "there is no format IQ1_S"},
  });
}

}  // namespace
}  // namespace troupe::core
