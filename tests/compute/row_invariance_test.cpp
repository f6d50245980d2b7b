// A row's bits may not depend on the rows beside it, or on the number of threads.

#include <random>

#include <gtest/gtest.h>

#include "compute/kernel.hpp"
#include "compute/kernels/convert.hpp"
#include "compute/ops/composition.hpp"
#include "compute/parallel.hpp"
#include "tests/support/literals.hpp"
#include "tests/support/simd_targets.hpp"

namespace troupe::core {
namespace {

constexpr int64_t kInvariantRows = 70;

Tensor inexact_numbers(const Shape& shape) {
  std::minstd_rand random(shape.element_count());
  Tensor tensor(kFloat32, shape);
  for (float& element : tensor.mutable_elements<float>())
    element = static_cast<float>(random() % 20001) / 7001 - 1.4F;
  return tensor;
}

// The inputs that have kInvariantRows rows are cut.
void expect_invariant_rows(const std::string& operation, const std::vector<Value>& inputs) {
  SCOPED_TRACE(operation);
  const Kernel kernel(parse_operation(operation));
  const auto some_rows = [](const Tensor& all, int64_t first, int64_t count) {
    if (!all || all.rank() < 2 || all.dim(0) != kInvariantRows) return all;
    Shape shape = all.shape();
    shape[0] = count;
    return all.view(first * (all.size() / kInvariantRows), shape).clone();
  };
  ThreadPool pool(3);
  on_every_simd_target([&] {
    Tensor all;
    run_serially([&] { all = result_of(kernel, inputs); });
    for (const int64_t count : {1, 2, 3, 5, 8, 9, 16, 17, 50}) {
      std::vector<Value> cut;
      cut.reserve(inputs.size());
      for (const Value& input : inputs) cut.emplace_back(some_rows(input.tensor(), 11, count));
      pool.execute([&] {
        EXPECT_TRUE(result_of(kernel, cut) == some_rows(all, 11, count)) << count << " rows";
      });
    }
  });
}

TEST(RowInvariance, HoldsForProductsWithPackedWeights) {
  const struct {
    int64_t depth;
    int64_t columns;
    ElementType type;
    std::string_view compression;
  } cases[] = {
      {1600, 100, kFloat32, ""},
      {1600, 20, kFloat32, ""},
      {90, 37, kFloat32, ""},
      {1000, 70, kFloat16, ""},
      {900, 33, kBfloat16, ""},
      {1088, 50, kFloat32, "compression=Q8_0"},
      {900, 70, kBfloat16, "compression=bf16"},
  };
  for (const auto& [depth, columns, type, compression] : cases) {
    SCOPED_TRACE(fmt::format("{}x{} of {} {}", depth, columns, type, compression));
    const Kernel pack(
        parse_operation(fmt::format("troupe.PackMatrix columns={} {}", columns, compression)));
    const std::vector<Value> matrix = {converted(inexact_numbers({depth, columns}), type)};
    expect_invariant_rows(fmt::format("troupe.Linear columns={} activation=4 scale=0.3", columns),
                          {inexact_numbers({kInvariantRows, depth}), result_of(pack, matrix),
                           inexact_numbers({columns}), inexact_numbers({kInvariantRows, columns})});
  }
}

TEST(RowInvariance, HoldsForWhatElseADecoderDoes) {
  for (const int64_t width : {6, 74, 4100}) {
    const Tensor x = inexact_numbers({kInvariantRows, width});
    const Tensor scale = inexact_numbers({width});
    const Tensor last_axis = Tensor::list<int64_t>({-1});
    for (const char* unary : {"Softmax", "Cos", "Tanh", "Sigmoid", "Gelu", "Erf"})
      expect_invariant_rows(unary, {x});
    for (const char* norm : {"RMSNormalization", "LayerNormalization"})
      expect_invariant_rows(norm, {x, scale});
    for (const char* sum : {"ReduceMean", "ReduceSum", "ReduceL2"})
      expect_invariant_rows(sum, {x, last_axis});
    expect_invariant_rows("troupe.RotatePairs", {x, x, scale});
    expect_invariant_rows("troupe.RotatePairs interleaved=1", {x, x, scale});
  }
}

}  // namespace
}  // namespace troupe::core
