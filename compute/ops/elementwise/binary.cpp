// Arithmetic on two inputs or more. The float32 forms are in kernels/float_rows.cpp.

#include <cmath>

#include "compute/kernels/arithmetic.hpp"
#include "compute/kernels/strided.hpp"
#include "compute/ops/elementwise/elementwise.hpp"

namespace troupe::core {
namespace {

[[noreturn]] void refuse_zero_divisor() {
  throw InputError("integer division by zero");
}

// Dividing the lowest integer by -1 would trap.
template <class T>
bool is_minus_one(T divisor) {
  if (divisor == 0) refuse_zero_divisor();
  return std::is_signed_v<T> && divisor == T(-1);
}

constexpr auto truncating_quotient = []<class T>(T a, T b) -> T {
  if constexpr (std::is_integral_v<T>)
    if (is_minus_one(b)) return arithmetic::negate(a);
  return a / b;
};

constexpr auto truncating_remainder = []<class T>(T a, T b) -> T {
  if constexpr (std::is_integral_v<T>)
    return is_minus_one(b) ? 0 : a % b;
  else
    return std::fmod(a, b);
};

constexpr auto flooring_remainder = []<class T>(T a, T b) -> T {
  const T rest = truncating_remainder(a, b);
  return rest != 0 && (rest > 0) != (b > 0) ? rest + b : rest;
};

// Where both are sizes, truncating and flooring agree.
Dim quotient_of_sizes(const Dim& a, const Dim& b) {
  return a.is_nonnegative() && b.is_nonnegative() ? floor_div(a, b) : Dim::unknown();
}

// A known result would fold the node away, and with it the refusal of a zero divisor.
Dim remainder_of_sizes(const Dim& a, const Dim& b) {
  return b.is(0) ? Dim::unknown() : a - b * quotient_of_sizes(a, b);
}

template <class Function>
ElementRule remainder_rule(Function function) {
  constexpr double kCostOfRemainder = 10;
  return {.loops = plain_rows<Element, Element>(
              NumberTypes(), function, plain_rows<Element, Element>(TypeList<float>(), function)),
          .on_sizes = remainder_of_sizes,
          .cost = kCostOfRemainder};
}

ElementRule mod_rule(const Operation& operation) {
  return operation.flag("fmod") ? remainder_rule(truncating_remainder)
                                : remainder_rule(flooring_remainder);
}

template <class Function>
LoopsByType wrapping_rows(Function function) {
  return signless_rows<Element, Element>(function,
                                         vectorised_rows<Element, Element>(DoubleOnly(), function));
}

// Applies its function from left to right.
class Variadic : public Elementwise {
 public:
  Variadic(const Operation& operation, const ElementRule& rule) : Elementwise(operation, rule) {
    legacy_axis_.reset();  // These operators never had the attribute.
  }

  void run(Inputs in, Outputs out) const override {
    if (in.size() == 2) return Elementwise::run(in, out);
    if (in.size() == 1) {
      if (in[0].data() != out[0].data()) expand(in[0], out[0]);
      return;
    }
    // The output may lie on the first input, which may be a later one too.
    bool reads_output = false;
    for (size_t i = 2; i < in.size(); ++i) reads_output |= in[i].data() == out[0].data();
    Tensor partial = reads_output ? Tensor(out[0].type(), out[0].shape()) : out[0];
    for (size_t i = 1; i < in.size(); ++i) {
      const Tensor* operands[] = {i == 1 ? &in[0] : &partial, &in[i]};
      apply(operands, i + 1 == in.size() ? out[0] : partial);
    }
  }
};

class VariadicMean final : public Variadic {
 public:
  VariadicMean(const Operation& operation, const ElementRule& sum, const ElementRule& quotient)
      : Variadic(operation, sum), divide_(Operation{"Div"}, quotient) {}

  void run(Inputs in, Outputs out) const override {
    Variadic::run(in, out);
    Value count = out[0].type() == kFloat32 ? Tensor::scalar<float>(in.size())
                                            : Tensor::scalar<double>(in.size());
    Value* const operands[] = {&out.value(0), &count};
    divide_.run(Inputs(operands), out);
  }

  const FloatRow* float_row(size_t) const override { return nullptr; }

 private:
  Elementwise divide_;
};

}  // namespace

void add_binary_ops(OpTable& table) {
  const auto noted = [](OpSpec spec, const char* note) {
    spec.note = note;
    return spec;
  };
  const OpSpec binary = noted(elementwise_spec(2), "Integers wrap on overflow.");
  const LoopsByType sums = wrapping_rows(arithmetic::add);
  const ElementRule quotient = {
      .loops = plain_rows<Element, Element>(NumberTypes(), truncating_quotient),
      .on_sizes = quotient_of_sizes};
  table.add<Elementwise>(
      "Add", binary,
      ElementRule{.loops = sums, .on_sizes = [](const Dim& a, const Dim& b) { return a + b; }});
  table.add<Elementwise>("Sub", binary,
                         ElementRule{.loops = wrapping_rows(arithmetic::subtract),
                                     .on_sizes = [](const Dim& a, const Dim& b) { return a - b; }});
  table.add<Elementwise>("Mul", binary,
                         ElementRule{.loops = wrapping_rows(arithmetic::multiply),
                                     .on_sizes = [](const Dim& a, const Dim& b) { return a * b; }});
  table.add<Elementwise>(
      "Div", noted(binary, "Integers round towards zero, and dividing one by zero is an error."),
      quotient);
  table.add<Elementwise>(
      "Mod", noted(elementwise_spec(2, 10), "An integer divisor of zero is an error."), &mod_rule);

  const OpSpec variadic = {.inputs = {1, OpSpec::kMany},
                           .traits = kElementwise | kWidens | kInPlace};
  const OpSpec extreme = noted(variadic, "NaN in any input gives NaN.");
  ElementRule float_sum = {.float_row = "Add"};
  float_sum.loops[kFloat64] = sums[kFloat64];
  table.add<Variadic>("Sum", variadic, ElementRule{.loops = sums, .float_row = "Add"});
  table.add<VariadicMean>("Mean", variadic, float_sum, quotient);
  table.add<Variadic>(
      "Max", extreme,
      ElementRule{.loops = numeric_rows<Element, Element>(arithmetic::maximum),
                  .on_sizes = [](const Dim& a, const Dim& b) { return max(a, b); }});
  table.add<Variadic>(
      "Min", extreme,
      ElementRule{.loops = numeric_rows<Element, Element>(arithmetic::minimum),
                  .on_sizes = [](const Dim& a, const Dim& b) { return min(a, b); }});
}

}  // namespace troupe::core
