#include <numeric>

#include "base/numbers.hpp"
#include "compute/kernel.hpp"
#include "compute/parallel.hpp"
#include "tests/support/operator_rows.hpp"

namespace troupe::core {
namespace {

std::vector<double> drawn(std::string_view operation, const std::vector<Value>& inputs = {}) {
  return to_numbers(Kernel(parse_operation(operation)).evaluate(inputs)[0].tensor());
}

TEST(Random, FollowsItsDistribution) {
  constexpr int64_t kCount = 40'000;
  const Tensor quarters = Tensor::list(std::vector<float>(kCount, 0.25F));
  const struct {
    std::string_view operation;
    std::vector<Value> inputs;
    double mean;
    double variance;
  } cases[] = {
      {"RandomNormal seed=1.0 shape=[40000] mean=2.0 scale=0.5", {}, 2, 0.25},
      {"RandomUniformLike seed=1.0 low=1.0 high=3.0 dtype=11", {quarters}, 2, 1.0 / 3},
      {"Bernoulli seed=1.0 dtype=9", {quarters}, 0.25, 0.1875},
      {"Dropout seed=1",
       {quarters, parse_value("f32[]{0.75}"), parse_value("bool[]{1}")},
       0.25,
       0.1875},
      {"Multinomial seed=1.0 sample_size=40000", {parse_value("f32[1,3]{500,-inf,500}")}, 1, 1},
  };
  for (const auto& c : cases) {
    const std::vector<double> x = drawn(c.operation, c.inputs);
    ASSERT_EQ(std::ssize(x), kCount) << c.operation;
    const double mean = std::reduce(x.begin(), x.end()) / kCount;
    const double square = std::inner_product(x.begin(), x.end(), x.begin(), 0.0) / kCount;
    EXPECT_NEAR(mean, c.mean, 0.02) << c.operation;
    EXPECT_NEAR(square - mean * mean, c.variance, 0.01) << c.operation;
  }
}

TEST(Random, RepeatsOnlyWithTheSameSeed) {
  const std::vector<double> threaded = drawn("RandomNormal seed=1.0 shape=[9000]");
  run_serially([&] { EXPECT_EQ(drawn("RandomNormal seed=1.0 shape=[9000]"), threaded); });
  EXPECT_NE(drawn("RandomNormal seed=1.5 shape=[9000]"), threaded);
  EXPECT_NE(drawn("RandomUniform shape=[9]"), drawn("RandomUniform shape=[9]"));
}

TEST(Random, HandlesEdges) {
  expect_computed({
      {"inference", "Dropout:2", {"f16[2]{1,2}", "f32[]{0.9}"}, "f16[2]{1,2} bool[2]{1,1}"},
      {"old mask", "Dropout-7:2", {"f32[1]{3}"}, "f32[1]{3} f32[1]{1}"},
      {"nothing dropped", "Dropout", {"f32[1]{3}", "f32[]{0}", "bool[]{1}"}, "f32[1]{3}"},
      {"all dropped",
       "Dropout",
       {"f32[1]{3}", "f32[]{1}", "bool[]{1}"},
       "the ratio 1 is outside [0, 1)"},
      {"certain", "Bernoulli dtype=7", {"f32[2]{0,1}"}, "i64[2]{0,1}"},
      {"no chance",
       "Multinomial",
       {"f32[1,1]{-inf}"},
       "a row holds NaN, +inf, or nothing but -inf"},
      {"integers", "RandomNormalLike", {"i32[1]{0}"}, "the output is int32, not a float type"},
  });
}

}  // namespace
}  // namespace troupe::core
