#include <cmath>
#include <random>
#include <vector>

#include <gtest/gtest.h>

#include "base/numbers.hpp"
#include "compute/kernel.hpp"
#include "compute/kernels/bfloat16_products.hpp"
#include "compute/kernels/convert.hpp"
#include "compute/kernels/narrow_packing.hpp"
#include "compute/ops/composition.hpp"
#include "compute/parallel.hpp"
#include "tests/support/literals.hpp"
#include "tests/support/simd_targets.hpp"

namespace troupe::core {
namespace {

Tensor whole_numbers(ElementType type, const Shape& shape, int least, int most) {
  std::minstd_rand random(shape.element_count() + most);
  Tensor tensor(type, shape);
  for (int64_t i = 0; i < tensor.size(); ++i)
    set_integer(tensor, i, least + static_cast<int>(random() % (most - least + 1)));
  return tensor;
}

Tensor apply_operator(const std::string& operation, const std::vector<Value>& inputs) {
  return result_of(Kernel(parse_operation(operation)), inputs);
}

// `table` is the matrix's transpose. All sums are small integers, so their order does not matter.
void expect_to_act_as(const Tensor& packed, const Tensor& table) {
  const int64_t columns = table.dim(0);
  const Tensor plain =
      apply_operator(fmt::format("troupe.PackMatrix transposed=1 columns={}", columns), {table});
  const std::string linear =
      fmt::format("troupe.Linear columns={} activation=1 scale=0.5", columns);
  const Tensor bias = whole_numbers(kFloat32, {columns}, -9, 9);
  ThreadPool pool(2);
  on_every_simd_target([&] {
    for (const int64_t rows : {1, 2, 3, 4, 13, 50}) {
      Tensor x = whole_numbers(kFloat32, {rows, table.dim(1)}, -3, 3);
      // Rounding to bytes then changes nothing.
      for (int64_t i = 0; i < x.size(); i += PanelLayout::kLeastBlock)
        set_integer(x, i, i % 3 == 0 ? 127 : -127);
      const Tensor residual = whole_numbers(kFloat32, {rows, columns}, -5, 5);
      const Tensor want = apply_operator(linear, {x, plain, bias, residual});
      pool.execute([&] {
        EXPECT_TRUE(apply_operator(linear, {x, packed, bias, residual}) == want) << rows << " rows";
      });
    }
    const Tensor indices = Tensor::list<int64_t>({0, -1, columns / 2});
    EXPECT_EQ(to_numbers(apply_operator(fmt::format("troupe.GatherColumns columns={}", columns),
                                        {packed, indices})),
              to_numbers(apply_operator("Gather", {table, indices})));
  });
}

TEST(NarrowPanels, OfFloatsAndRoundedCodesActAsTheirMatrix) {
  const struct {
    ElementType type;
    std::string_view compression;
    int64_t depth;
    int64_t columns;
    std::string_view packed;
  } cases[] = {
      {kFloat16, "", 37, 70, "uint16[5,37,16]"},
      {kBfloat16, "", 1, 1, "int16[1,1,16]"},
      {kFloat16, "compression=bf16", 16, 16, "uint16[1,16,16]"},
      {kFloat32, "compression=bf16", 801, 150, "int16[10,801,16]"},
      {kBfloat16, "compression=bf16", 800, 150, "int16[10,400,32]"},
      {kFloat32, "compression=Q8_0", 832, 150, "uint64[10,26,68]"},
      {kFloat16, "compression=Q8_0", 32, 5, "uint64[1,1,68]"},
  };
  for (const auto& c : cases) {
    SCOPED_TRACE(c.packed);
    Tensor table = whole_numbers(kFloat32, {c.columns, c.depth}, -127, 127);
    // Each block's scale is then 1.
    for (int64_t i = 0; i < table.size(); i += PanelLayout::kLeastBlock)
      set_integer(table, i, -127);
    const Tensor packed = apply_operator(
        fmt::format("troupe.PackMatrix transposed=1 columns={} {}", c.columns, c.compression),
        {converted(table, c.type)});
    EXPECT_EQ(to_string(packed), c.packed);
    expect_to_act_as(packed, table);
  }
}

TEST(NarrowPanels, OfGivenCodesActAsTheirMatrix) {
  const struct {
    int bits;
    int64_t block;
    int64_t depth;
    ElementType zeros;
    std::string_view packed;
    int accuracy_level = 0;
  } cases[] = {
      {4, 32, 96, kUndefined, "uint8[5,3,336]"},    {4, 128, 832, kUint8, "uint8[5,13,592]"},
      {4, 16, 40, kFloat32, "uint8[5,5,192]"},      {8, 32, 864, kUint8, "int8[5,27,592]"},
      {2, 16, 48, kUint8, "uint8[5,3,208]"},        {4, 16, 21, kUint8, "float32[5,21,16]"},
      {4, 32, 96, kUndefined, "uint32[5,3,84]", 4}, {4, 512, 512, kUint8, "uint32[5,2,532]", 4},
      {4, 16, 40, kFloat32, "uint32[5,5,48]", 4},   {2, 16, 48, kUint8, "uint32[5,3,52]", 4},
      {8, 32, 64, kUint8, "int8[5,2,592]", 4},
  };
  constexpr int64_t kColumns = 70;
  for (const auto& c : cases) {
    SCOPED_TRACE(c.packed);
    const int64_t blocks = (c.depth + c.block - 1) / c.block;
    const Tensor codes = whole_numbers(kUint8, {kColumns, blocks * c.block * c.bits / 8}, 0, 255);
    const Tensor scales = whole_numbers(kFloat32, {kColumns, blocks}, -2, 2);
    Tensor zeros;
    if (c.zeros == kUint8)
      zeros = whole_numbers(kUint8, {kColumns, (blocks * c.bits + 7) / 8}, 0, 255);
    if (c.zeros == kFloat32) zeros = whole_numbers(kFloat32, {kColumns, blocks}, -4, 20);
    const auto zero_at = [&](int64_t column, int64_t block) -> double {
      if (!zeros) return 1 << (c.bits - 1);
      if (c.zeros == kFloat32) return number_at(zeros, column * blocks + block);
      return code_at(zeros.data<uint8_t>() + column * zeros.dim(1), block, c.bits);
    };
    Tensor table(kFloat32, {kColumns, c.depth});
    for (int64_t column = 0; column < kColumns; ++column)
      for (int64_t step = 0; step < c.depth; ++step) {
        const int code = code_at(codes.data<uint8_t>() + column * codes.dim(1), step, c.bits);
        const int64_t block = step / c.block;
        set_number(table, column * c.depth + step,
                   (code - zero_at(column, block)) * number_at(scales, column * blocks + block));
      }
    const Tensor packed = apply_operator(
        fmt::format("troupe.PackQuantized K={} N={} bits={} block_size={} accuracy_level={}",
                    c.depth, kColumns, c.bits, c.block, c.accuracy_level),
        {codes, scales, zeros});
    EXPECT_EQ(to_string(packed), c.packed);
    expect_to_act_as(packed, table);
  }
}

TEST(MatMulNBits, RoundsEachBlockOfARowToBytesOnlyAtLevelFour) {
  const struct {
    int accuracy_level;
    std::string_view first_elements;
    std::string_view want;
  } cases[] = {
      {0, "254,2.75,-0.75", "f32[1]{256}"},
      {4, "254,2.75,-0.75", "f32[1]{256}"},
      {0, "254,3.25,0.5", "f32[1]{257.75}"},
      {4, "254,3.25,0.5", "f32[1]{258}"},
      {4, "0,0,0", "f32[1]{0}"},
      {4, "1,nan,2", "f32[1]{nan}"},
  };
  Tensor ones(kUint8, {1, 1, 8});
  std::ranges::fill(ones.mutable_elements<uint8_t>(), 0x99);
  on_every_simd_target([&] {
    for (const auto& c : cases) {
      const Tensor result = apply_operator(
          fmt::format("com.microsoft.MatMulNBits K=16 N=1 block_size=16 accuracy_level={}",
                      c.accuracy_level),
          {parse_value(fmt::format("f32[16]{{{},0,0,0,0,0,0,0,0,0,0,0,0,0}}", c.first_elements)),
           ones, parse_value("f32[1]{1}")});
      EXPECT_EQ(show(Value(result)), c.want) << c.first_elements;
    }
  });
}

TEST(NarrowPanels, RoundRowsToBfloat16OnlyInPairsAndByInstruction) {
  const Tensor ones = parse_value("bf16[2,1]{1,1}").tensor();
  const auto sum_with = [&](const std::string& pack) {
    return number_at(apply_operator("troupe.Linear columns=1",
                                    {parse_value("f32[2]{257,513}"), apply_operator(pack, {ones})}),
                     0);
  };
  on_every_simd_target([&] {
    EXPECT_EQ(sum_with("troupe.PackMatrix columns=1"), 257 + 513);
    EXPECT_EQ(sum_with("troupe.PackMatrix columns=1 compression=bf16"),
              multiplies_bfloat16() ? 256 + 512 : 257 + 513);
  });
}

}  // namespace
}  // namespace troupe::core
