// Activation functions. Their float32 forms are in kernels/float_rows.cpp.

#include <cfloat>
#include <cmath>
#include <numbers>

#include "base/type_dispatch.hpp"
#include "compute/kernels/arithmetic.hpp"
#include "compute/ops/checks.hpp"
#include "compute/ops/elementwise/elementwise.hpp"

namespace troupe::core {
namespace {
namespace activations {

constexpr auto relu = []<class T>(T x) -> T { return x < 0 ? 0 : x; };
constexpr auto leaky_relu = [](double x, float alpha) { return x < 0 ? alpha * x : x; };
constexpr auto thresholded_relu = [](double x, float alpha) { return x > alpha ? x : 0; };
constexpr auto elu = [](double x, float alpha) { return x < 0 ? alpha * std::expm1(x) : x; };
constexpr auto selu = [](double x, float alpha, float gamma) { return gamma * elu(x, alpha); };
constexpr auto celu = [](double x, float alpha) {
  return x < 0 ? alpha * std::expm1(x / alpha) : x;
};
constexpr auto sigmoid = [](double x) { return 1 / (1 + std::exp(-x)); };
constexpr auto swish = [](double x, float alpha) { return x * sigmoid(alpha * x); };
constexpr auto softsign = [](double x) { return x / (1 + std::abs(x)); };
constexpr auto softplus = [](double x) { return relu(x) + std::log1p(std::exp(-std::abs(x))); };
constexpr auto mish = [](double x) { return x * std::tanh(softplus(x)); };
constexpr auto hard_sigmoid = [](double x, float alpha, float beta) {
  return std::clamp(alpha * x + beta, 0.0, 1.0);
};
constexpr auto hard_swish = [](double x) { return x * std::clamp(x / 6 + 0.5, 0.0, 1.0); };
constexpr auto gelu = [](double x) { return x / 2 * std::erfc(-x / std::numbers::sqrt2); };
constexpr auto gelu_tanh = [](double x) {
  constexpr double kCubic = 0.044715;
  return x * sigmoid(2 * std::sqrt(2 / std::numbers::pi) * (x + kCubic * x * x * x));
};

constexpr auto prelu = []<class T>(T x, T slope) -> T {
  return x < T{} ? arithmetic::multiply(x, slope) : x;
};

constexpr auto shrink = []<class T>(T element, float bias, float lambda) -> T {
  const double x = element;
  const double shrunk = x < -lambda ? x + bias : x > lambda ? x - bias : 0;
  if constexpr (std::is_integral_v<T>) return arithmetic::truncate<T>(shrunk);
  return shrunk;
};

// Bounds that cross give the upper one.
constexpr auto clip = []<class T, class Bound>(T x, Bound least, Bound most) -> T {
  return std::min<T>(std::max<T>(x, least), most);
};

// The function takes one float for each parameter.
template <class Function, class... Parameters>
ElementRule rule(Function function, Parameters... parameters) {
  return {.loops = plain_rows<Element, decltype(parameters.fallback)...>(DoubleOnly(), function),
          .parameters = {parameters...}};
}

ElementRule gelu_rule(const Operation& operation) {
  if (operation.choice("approximate", {"none", "tanh"}) == 0) return rule(gelu);
  ElementRule approximate = rule(gelu_tanh);
  approximate.float_row = "GeluTanh";
  return approximate;
}

ElementRule clip_rule(const Operation& operation) {
  constexpr int kBoundsAreInputs = 11;
  using Parameter = ElementRule::Parameter;
  if (operation.version < kBoundsAreInputs)
    return rule(clip, Parameter{"min", -FLT_MAX}, Parameter{"max", FLT_MAX});
  return {.loops = numeric_rows<Element, Element, Element>(clip)};
}

}  // namespace activations

class PRelu final : public Elementwise {
 public:
  explicit PRelu(const Operation& operation)
      : Elementwise(operation,
                    {.loops = plain_rows<Element, Element>(NumberTypes(), activations::prelu)}) {
    constexpr int kSlopeBroadcasts = 7;  // Until then there was a slope for each channel.
    if (operation.version < kSlopeBroadcasts) legacy_axis_ = 1;
  }

  Facts infer(InputFacts in) const override {
    const Fact& x = in[0];
    const Fact& slope = in[1];
    require_allowed(x.type);
    require_one_type(x, slope);
    if (!may_broadcast_to(aligned_shape(x.shape, slope.shape), x.shape))
      throw ModelError("slope {} does not broadcast to X {}", slope.shape, x.shape);
    return {{x.type, x.shape}};
  }
};

class Clip final : public Elementwise {
 public:
  explicit Clip(const Operation& operation) : Elementwise(operation, activations::clip_rule) {}

  Facts infer(InputFacts in) const override {
    require_allowed(in[0].type);
    if (!parameters().empty() && in.size() > 1)
      throw ModelError("before opset 11 its bounds are attributes, not inputs");
    for (size_t i = 1; i < in.size(); ++i) {
      if (!in.has(i)) continue;
      require_one_type(in[0], in[i]);
      require_one_element(in[i], "a bound");
    }
    return {{in[0].type, in[0].shape}};
  }

  void run(Inputs in, Outputs out) const override {
    if (!parameters().empty()) return Elementwise::run(in, out);
    Tensor least = in[1];
    Tensor most = in[2];
    with_numeric_type(in[0].type(), [&]<class T>() {
      if (!least) least = Tensor::scalar(arithmetic::kLowest<T>);
      if (!most) most = Tensor::scalar(arithmetic::kHighest<T>);
    });
    const Tensor* operands[] = {&in[0], &least, &most};
    apply(operands, out[0]);
  }
};

}  // namespace

void add_activation_ops(OpTable& table) {
  using namespace activations;
  using Parameter = ElementRule::Parameter;
  const auto add = [&](const char* name, int since, const auto& its_rule) {
    table.add<Elementwise>(name, elementwise_spec(1, since), its_rule);
  };
  add("Celu", 12, rule(celu, Parameter{"alpha", 1}));
  add("Elu", 1, rule(elu, Parameter{"alpha", 1}));
  add("Gelu", 20, &gelu_rule);
  add("HardSigmoid", 1, rule(hard_sigmoid, Parameter{"alpha", 0.2F}, Parameter{"beta", 0.5F}));
  add("HardSwish", 14, rule(hard_swish));
  add("LeakyRelu", 1, rule(leaky_relu, Parameter{"alpha", 0.01F}));
  add("Mish", 18, rule(mish));
  add("Relu", 1, ElementRule{.loops = plain_rows<Element>(SignedTypes(), relu)});
  add("Selu", 1, rule(selu, Parameter{"alpha", 1.67326319F}, Parameter{"gamma", 1.05070102F}));
  add("Shrink", 9,
      ElementRule{.loops = plain_rows<Element, float, float>(NumberTypes(), shrink),
                  .parameters = {{"bias", 0}, {"lambd", 0.5F}}});
  add("Sigmoid", 1, rule(sigmoid));
  add("Softplus", 1, rule(softplus));
  add("Softsign", 1, rule(softsign));
  add("Swish", 24, rule(swish, Parameter{"alpha", 1}));
  add("ThresholdedRelu", 10, rule(thresholded_relu, Parameter{"alpha", 1}));

  table.add<PRelu>("PRelu", elementwise_spec(2));
  table.add<Clip>("Clip", {.inputs = {1, 3}, .traits = kElementwise | kWidens | kInPlace});
}

}  // namespace troupe::core
