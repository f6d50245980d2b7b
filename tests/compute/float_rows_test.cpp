// The vectorised loops against the plain ones, on every SIMD target.

#include <bit>
#include <cfloat>
#include <cmath>
#include <numbers>
#include <numeric>

#include "base/narrow_float.hpp"
#include "base/numbers.hpp"
#include "compute/kernel.hpp"
#include "compute/kernels/activation.hpp"
#include "compute/kernels/convert.hpp"
#include "tests/support/backend_case.hpp"
#include "tests/support/literals.hpp"
#include "tests/support/simd_targets.hpp"

namespace troupe::core {
namespace {

// An odd number of them, so that the last vector is partial.
Tensor telling_floats() {
  std::vector<float> floats = {0, -0.0F, INFINITY, -INFINITY, NAN, 88.7F, -88.7F, 1e30F, -1e30F};
  for (int step = -800; step < 800; ++step) floats.push_back(step / 64.0F);
  for (int power = -400; power < 200; ++power)
    floats.push_back((power % 2 == 0 ? 1 : -1) * std::exp2(power / 7.0F));
  // Where exponentials are subnormal, and then every size that a float can have.
  for (int step = 0; step < 150; ++step)
    floats.insert(floats.end(), {86 + step / 7.0F, -86 - step / 7.0F});
  for (int power = -298; power < 256; ++power)
    floats.insert(floats.end(), {std::exp2(power / 2.0F), -std::exp2(power / 2.0F)});
  floats.insert(floats.end(), {FLT_MAX, -FLT_MAX});
  for (int turn = 1; turn < 5000; turn *= 3)
    floats.insert(floats.end(),
                  {turn * std::numbers::pi_v<float>, turn * std::numbers::pi_v<float> / 2});
  return Tensor::list(floats);
}

Tensor floats_from(std::string_view operation, const std::vector<Tensor>& inputs,
                   ElementType type) {
  std::vector<Value> values;
  values.reserve(inputs.size());
  for (const Tensor& input : inputs) values.emplace_back(converted(input, type));
  return converted(Kernel(parse_operation(operation)).evaluate(values)[0].tensor(), kFloat32);
}

// The first input for which float32 is further from float64 than a few roundings, or nothing.
std::string first_inaccuracy(std::string_view operation, const std::vector<Tensor>& inputs) {
  constexpr double kRelative = 4 * FLT_EPSILON;
  // The definitions of these subtract numbers near 1, or multiply a result that has underflowed.
  const bool cancels = operation.starts_with("Gelu") || operation.starts_with("Hard");
  const bool is_product = operation.starts_with("Swish") || operation == "Mish";
  const double absolute = cancels ? 2e-7 : (is_product ? 256 : 1) * FLT_TRUE_MIN;
  const Tensor got = floats_from(operation, inputs, kFloat32);
  const Tensor want = floats_from(operation, inputs, kFloat64);
  for (int64_t i = 0; i < got.size(); ++i) {
    const float x = inputs[0].data<float>()[i];
    const float a = got.data<float>()[i];
    const float b = want.data<float>()[i];
    const bool is_close = std::isfinite(b) ? std::abs(a - b) <= absolute + kRelative * std::abs(b)
                                           : a == b || (std::isnan(a) && std::isnan(b));
    const bool loses_sign = !cancels && x == 0 && b == 0 && std::signbit(a) != std::signbit(b);
    if (!is_close || loses_sign) return fmt::format("{} gives {}, not {}", x, a, b);
  }
  return "";
}

// clang-format off
constexpr std::string_view kUnaryRows[] = {
    "Abs", "Acos", "Asin", "Atan", "Ceil", "Celu alpha=2.0", "Clip-6 min=-1.0 max=2.0", "Cos",
    "Elu alpha=0.5", "Erf", "Exp", "Floor", "Gelu", "Gelu approximate=tanh", "HardSigmoid",
    "HardSwish", "LeakyRelu", "Log", "Mish", "Neg", "Reciprocal", "Relu", "Round", "Selu",
    "Shrink bias=0.25", "Sigmoid", "Sign", "Sin", "Softplus", "Softsign", "Sqrt", "Swish alpha=0.5",
    "Tanh", "ThresholdedRelu"};
// clang-format on

TEST(FloatRows, AgreeWithFloat64) {
  const Tensor x = telling_floats();
  std::vector<float> others(x.data<float>(), x.data<float>() + x.size());
  std::ranges::rotate(others, others.begin() + 3);
  on_every_simd_target([&] {
    for (const std::string_view operation : kUnaryRows)
      EXPECT_EQ(first_inaccuracy(operation, {x}), "") << operation;
    for (const char* operation : {"Add", "Sub", "Mul", "Div", "Max", "Min", "PRelu", "Pow"})
      EXPECT_EQ(first_inaccuracy(operation, {x, Tensor::list(others)}), "") << operation;
    for (const float exponent : {-1.0F, -0.5F, 0.0F, 0.5F, 1.0F, 2.0F, 3.0F})
      EXPECT_EQ(first_inaccuracy("Pow", {x, Tensor::scalar(exponent)}), "") << exponent;
  });
}

TEST(FloatRows, AreWhatEpiloguesApply) {
  using enum Activation;
  const std::pair<Activation, const char*> cases[] = {
      {kRelu, "Relu"},          {kGelu, "Gelu"},       {kGeluTanh, "Gelu approximate=tanh"},
      {kSilu, "Swish"},         {kSigmoid, "Sigmoid"}, {kTanh, "Tanh"},
      {kHardSwish, "HardSwish"}};
  on_every_simd_target([&] {
    for (const auto& [kind, operation] : cases) {
      Tensor got = telling_floats();
      activate(kind, got.mutable_elements<float>());
      const Tensor want = floats_from(operation, {telling_floats()}, kFloat32);
      EXPECT_EQ(difference({got}, {want}, {0, 0}), std::nullopt) << operation;
    }
  });
}

TEST(Softmax, KeepsSubnormalProbabilities) {
  std::vector<float> scores = {-INFINITY, 0, 0};
  for (int step = 0; step < 75; ++step) scores.push_back(-75 - 0.5F * step);
  on_every_simd_target([&] {
    for (const char* operation : {"Softmax", "LogSoftmax"})
      EXPECT_EQ(first_inaccuracy(operation, {Tensor::list(scores)}), "") << operation;
  });
}

TEST(Normalization, KeepsExactResultsExact) {
  for (int size = 1; size < 200; ++size)
    EXPECT_EQ(floats_from("LpNormalization", {Tensor::list<float>({0, 1.0F * size})}, kFloat32),
              Tensor::list<float>({0, 1}))
        << size;
  for (const char* x : {"f32[1,1,2]{1000000,1000001}", "f32[2,1]{1000000,1000001}"})
    EXPECT_TRUE(computed("BatchNormalization epsilon=0.0",
                         {x, "f32[1]{1}", "f32[1]{0}", "f32[1]{1000000}", "f32[1]{9}"})
                    .ends_with("{0,0.33333}"))
        << x;
}

// Every value of the type, every midpoint between two, and the floats beside those.
Tensor rounding_cases(ElementType type) {
  std::vector<float> floats = {FLT_MAX, FLT_MIN, 65520, 1e-40F};
  for (uint32_t code = 0; code + 1 < 1U << bits_of(type); ++code) {
    const float value = decode_narrow(type, code);
    const float middle = std::midpoint(value, decode_narrow(type, code + 1));
    floats.insert(floats.end(), {value, middle, std::nextafter(middle, 0.0F),
                                 std::nextafter(middle, middle * 2)});
  }
  // Long enough for a table to be used.
  while (floats.size() < 20'000) floats.push_back(floats[floats.size() / 2]);
  floats.push_back(-INFINITY);
  return Tensor::list(floats);
}

TEST(Convert, RoundsAsTheScalarCodeDoes) {
  for (ElementType type : {kFloat16, kBfloat16, kFloat8E4M3Fn, kFloat8E4M3Fnuz, kFloat8E5M2,
                           kFloat8E5M2Fnuz, kFloat4E2M1}) {
    const Tensor floats = rounding_cases(type);
    Tensor narrow(type, floats.shape());
    for (int64_t i = 0; i < floats.size(); ++i) set_number(narrow, i, floats.data<float>()[i]);
    const std::vector<double> want = to_numbers(narrow);
    const auto agree = [](float a, float b) {
      return std::bit_cast<uint32_t>(a) == std::bit_cast<uint32_t>(b) ||
             (std::isnan(a) && std::isnan(b));
    };
    on_every_simd_target([&] {
      const Tensor got = converted(converted(floats, type), kFloat32);
      EXPECT_TRUE(std::ranges::equal(got.elements<float>(), want, agree)) << to_string(type);
    });
  }
}

TEST(Convert, SaturatesOnEverySimdTarget) {
  on_every_simd_target([] {
    EXPECT_EQ(computed("Cast to=6", {"f32[5]{2147483648,-3e9,nan,inf,-2.9}"}),
              "i32[5]{2147483647,-2147483648,0,2147483647,-2}");
    EXPECT_EQ(computed("Cast to=2", {"f32[4]{255.9,256,-1,nan}"}), "u8[4]{255,0,255,0}");
    EXPECT_EQ(computed("Cast to=1", {"i8[2]{-128,127}"}), "f32[2]{-128,127}");
  });
}

}  // namespace
}  // namespace troupe::core
