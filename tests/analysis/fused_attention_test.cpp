// Fused attention against the nodes that it stands in for, on the numbers that could tell them
// apart.

#include <cfloat>
#include <cmath>
#include <random>

#include <fmt/format.h>
#include <gtest/gtest.h>

#include "analysis/analyse.hpp"
#include "base/numbers.hpp"
#include "formats/onnx/load.hpp"
#include "formats/onnx/lower.hpp"
#include "tests/support/backend_case.hpp"
#include "tests/support/evaluator.hpp"
#include "tests/support/programs.hpp"

namespace troupe::core {
namespace {

// Each makes the weights `p` from the queries `q`, and the keys `k` as columns.
constexpr std::string_view kScorings[] = {
    "a = MatMul(q, k) m = Add(a, mask) p = Softmax(m)",
    "a = MatMul(q, k) d = Div(a, four) m = Where(sees, d, never) p = Softmax(m)",
    "a = MatMul(q, k) m = Where(sees, a, lowest) p = Softmax(m)",
    "a = MatMul(q, k) e = Where(sees, a, lowest) m = Add(e, mask) p = Softmax(m)",
    "a = MatMul(q, k) e = Add(a, mask) m = Where(sees, e, never) p = Softmax(m)",
    "a = MatMul(q, k) e = Add(a, mask) m = Max(e, lowest) p = Softmax(m)",
    "a = MatMul(q, k) e = Add(a, large) f = Add(e, back) m = Add(f, mask) p = Softmax(m)",
    R"(a = MatMul(q, k) d = Div(a, four) h = Tanh(d) c = Mul(h, four) m = Add(c, mask)
       p = Softmax(m))",
    R"(e = Div(q, four) f = Div(k, four) a = MatMul(e, f) m = Add(a, mask) w = Softmax(m)
       n = IsNaN(w) p = Where(n, zero, w))"};

struct Sizes {
  int64_t queries;
  int64_t keys;
  int64_t values;
};

class ExtremeAttention {
 public:
  ExtremeAttention(ElementType type, std::string_view scoring)
      : type_(type),
        largest_(type == kFloat16 ? 65504 : FLT_MAX),
        model_(onnx::parse_model_text(fmt::format(
            R"(<ir_version: 10, opset_import: ["": 20]> model
            ({0}[2,s,16] q, {0}[2,t,16] keys, {0}[2,u,3] v, {0}[s,u] mask, bool[s,u] sees) => (y) {{
            k = Transpose<perm=[0,2,1]>(keys) {1} y = MatMul(p, v) }})",
            type == kFloat16 ? "float16" : "float", scoring))) {
    const double large = type == kFloat16 ? 0x1p15 : 0x1p30;
    const std::pair<const char*, double> constants[] = {{"four", 4},          {"zero", 0},
                                                        {"never", -INFINITY}, {"lowest", -largest_},
                                                        {"large", large},     {"back", -large}};
    for (const auto& [name, number] : constants) {
      Tensor scalar(type, {});
      set_number(scalar, 0, number);
      model_.graph.initializers.push_back({name, scalar});
    }
    fused_ = analyse(onnx::lower(model_), {}).program.functions.at(0);
  }

  bool is_fused() const { return fused_.nodes.back().operation.is_own("FusedAttention"); }

  std::optional<std::string> difference_on(Sizes sizes) {
    std::vector<Tensor> inputs = {sixteenths({2, sizes.queries, 16}),
                                  sixteenths({2, sizes.keys, 16}), sixteenths({2, sizes.values, 3}),
                                  sixteenths({sizes.queries, sizes.values}),
                                  Tensor(kBool, {sizes.queries, sizes.values})};
    mask_keys(inputs[3], inputs[4]);
    const double extremes[] = {NAN, INFINITY, -INFINITY, power_near_largest(),
                               -power_near_largest()};
    if (Tensor& input = inputs[random_() % 4]; input.size() > 0)
      set_number(input, random_() % input.size(), extremes[random_() % std::size(extremes)]);
    const std::vector<Value> values(inputs.begin(), inputs.end());
    const Tolerance tolerance = type_ == kFloat16 ? Tolerance{1e-2, 1e-2} : Tolerance{1e-5, 1e-5};
    return difference(run_straight_through(fused_, values), evaluate_plainly(model_, values),
                      tolerance);
  }

 private:
  double power_near_largest() const { return std::exp2(std::ilogb(largest_)); }

  // Their scores are exact in float32.
  Tensor sixteenths(const Shape& shape) {
    Tensor tensor(type_, shape);
    for (int64_t i = 0; i < tensor.size(); ++i)
      set_number(tensor, i, (random_() % 2 == 0 ? 1.0 : -1.0) * (1 + random_() % 24) / 16.0);
    return tensor;
  }

  // The last keys of all queries, some others, and now and then all of one query.
  void mask_keys(Tensor& mask, Tensor& sees) {
    const int64_t keys = mask.dim(1);
    const double fill = random_() % 2 == 0 ? -INFINITY : -largest_;
    const int64_t blind_query = random_() % (2 * mask.dim(0) + 1);
    for (int64_t i = 0; i < mask.size(); ++i) {
      const auto hides = [&] {
        return i % keys > keys / 2 || i / keys == blind_query ||
               (i % keys > 0 && random_() % 4 == 0);
      };
      if (hides()) set_number(mask, i, fill);
      set_number(sees, i, hides() ? 0 : 1);
    }
  }

  ElementType type_;
  double largest_;
  onnx::Model model_;
  Function fused_;
  std::minstd_rand random_;
};

TEST(FuseAttention, AgreesWithTheNodesOnExtremeNumbersAndSizes) {
  constexpr Sizes kSizes[] = {{1, 20, 20}, {5, 7, 7}, {27, 35, 35}, {3, 1, 1}, {2, 1, 19},
                              {26, 1, 5},  {3, 0, 0}, {3, 1, 0},    {0, 4, 4}};
  constexpr int kTrials = 30;
  for (const ElementType type : {kFloat32, kFloat16}) {
    for (const std::string_view scoring : kScorings) {
      ExtremeAttention attention(type, scoring);
      ASSERT_TRUE(attention.is_fused()) << scoring;
      for (const Sizes sizes : kSizes)
        for (int trial = 0; trial < kTrials; ++trial)
          EXPECT_EQ(attention.difference_on(sizes), std::nullopt)
              << to_string(type) << ", " << scoring << ", " << sizes.queries << " queries, "
              << sizes.keys << " keys, trial " << trial;
    }
  }
}

}  // namespace
}  // namespace troupe::core
