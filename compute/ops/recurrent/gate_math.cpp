#include "compute/ops/recurrent/gate_math.hpp"

#include <algorithm>
#include <cctype>
#include <cmath>

#include "base/error.hpp"
#include "base/strings.hpp"
#include "compute/kernels/activation.hpp"

namespace troupe::core {
namespace {

struct NamedGateFunction {
  std::string_view name;
  int parameters;
  GateFunction defaults;
};

constexpr NamedGateFunction kGateFunctions[] = {
    {"sigmoid", 0, {GateFunction::Kind::kSigmoid}},
    {"tanh", 0, {GateFunction::Kind::kTanh}},
    {"relu", 0, {GateFunction::Kind::kRelu}},
    {"softsign", 0, {GateFunction::Kind::kSoftsign}},
    {"softplus", 0, {GateFunction::Kind::kSoftplus}},
    {"leakyrelu", 1, {GateFunction::Kind::kLeakyRelu, 0.01F}},
    {"thresholdedrelu", 1, {GateFunction::Kind::kThresholdedRelu, 1}},
    {"elu", 1, {GateFunction::Kind::kElu, 1}},
    {"affine", 2, {GateFunction::Kind::kAffine, 1, 0}},
    {"scaledtanh", 2, {GateFunction::Kind::kScaledTanh, 1, 1}},
    {"hardsigmoid", 2, {GateFunction::Kind::kHardSigmoid, 0.2F, 0.5F}},
};

const NamedGateFunction& gate_function_named(std::string_view name) {
  for (const NamedGateFunction& function : kGateFunctions)
    if (ascii_lower_case(name) == function.name) return function;
  throw ModelError("the activation \"{}\" is not known", name);
}

}  // namespace

std::vector<GateFunction> GateFunction::read(const Operation& operation, int64_t directions,
                                             const std::vector<std::string>& defaults) {
  const size_t count = directions * defaults.size();
  std::vector<std::string> names = operation.texts("activations");
  // RNN's own default names two, whatever the direction.
  if (defaults.size() == 1 && names.size() == 2) names.resize(count);
  if (!names.empty() && names.size() != count)
    throw ModelError("it needs {} activations, and has {}", count, names.size());
  const std::vector<float> alphas = operation.reals("activation_alpha");
  const std::vector<float> betas = operation.reals("activation_beta");
  auto alpha = alphas.begin();
  auto beta = betas.begin();
  std::vector<GateFunction> functions;
  for (size_t i = 0; i < count; ++i) {
    const NamedGateFunction& named =
        gate_function_named(names.empty() ? defaults[i % defaults.size()] : names[i]);
    GateFunction function = named.defaults;
    if (named.parameters > 0 && alpha != alphas.end()) function.alpha = *alpha++;
    if (named.parameters > 1 && beta != betas.end()) function.beta = *beta++;
    function.clip = operation.real("clip", function.clip);
    if (std::isnan(function.clip) || function.clip < 0)
      throw ModelError("clip is {}, which is no threshold", function.clip);
    functions.push_back(function);
  }
  return functions;
}

template <class T>
void GateFunction::apply(T* units, int64_t count) const {
  const auto each = [&](auto function) { std::transform(units, units + count, units, function); };
  if (std::isfinite(clip))
    combine_units(
        units, count, [limit = T{clip}](T x) { return std::clamp(x, -limit, limit); }, units);
  if constexpr (std::is_same_v<T, float>) {
    if (kind == Kind::kSigmoid) return activate(Activation::kSigmoid, std::span(units, count));
    if (kind == Kind::kTanh) return activate(Activation::kTanh, std::span(units, count));
    if (kind == Kind::kRelu) return activate(Activation::kRelu, std::span(units, count));
  }
  switch (kind) {
    case Kind::kSigmoid:
      return each([](T x) { return 1 / (1 + std::exp(-x)); });
    case Kind::kTanh:
      return each([](T x) { return std::tanh(x); });
    case Kind::kRelu:
      return each([](T x) { return std::max<T>(x, 0); });
    case Kind::kSoftsign:
      return each([](T x) { return x / (1 + std::abs(x)); });
    case Kind::kSoftplus:
      return each([](T x) { return std::max<T>(x, 0) + std::log1p(std::exp(-std::abs(x))); });
    case Kind::kLeakyRelu:
      return each([&](T x) { return x < 0 ? alpha * x : x; });
    case Kind::kThresholdedRelu:
      return each([&](T x) { return x > alpha ? x : 0; });
    case Kind::kElu:
      return each([&](T x) { return x < 0 ? alpha * std::expm1(x) : x; });
    case Kind::kAffine:
      return each([&](T x) { return alpha * x + beta; });
    case Kind::kScaledTanh:
      return each([&](T x) { return alpha * std::tanh(beta * x); });
    case Kind::kHardSigmoid:
      return each([&](T x) { return std::clamp<T>(alpha * x + beta, 0, 1); });
  }
}

template void GateFunction::apply(float*, int64_t) const;
template void GateFunction::apply(double*, int64_t) const;

}  // namespace troupe::core
