// Mathematical functions of one number. Their float32 forms are in kernels/float_rows.cpp.

#include <cmath>

#include "compute/kernels/arithmetic.hpp"
#include "compute/ops/elementwise/elementwise.hpp"

namespace troupe::core {
namespace {

template <class Function>
ElementRule double_rule(Function function) {
  return {.loops = plain_rows<Element>(DoubleOnly(), function)};
}

// For a function that the C library computes in float32 too.
template <class Function>
ElementRule library_rule(Function function) {
  return {.loops = plain_rows<Element>(TypeList<float, double>(), function),
          .cost = kCostOfLibraryCall};
}

constexpr auto sign_of = []<class T>(T x) -> T {
  if (x > 0) return 1;
  return x == 0 || arithmetic::is_nan(x) ? x : T(-1);
};

// Opset 9 takes integers too.
constexpr auto error_function = []<class T>(T x) -> T { return std::erf(x); };

}  // namespace

void add_unary_ops(OpTable& table) {
  const auto add = [&](const char* name, int since, const ElementRule& rule) {
    table.add<Elementwise>(name, elementwise_spec(1, since), rule);
  };
  add("Abs", 1,
      {.loops = numeric_rows<Element>(arithmetic::absolute),
       .on_sizes = [](const Dim& x, const Dim&) { return max(x, 0 - x); }});
  add("Neg", 1,
      {.loops = plain_rows<Element>(SignedTypes(), arithmetic::negate),
       .on_sizes = [](const Dim& x, const Dim&) { return 0 - x; }});
  add("Sign", 9, {.loops = plain_rows<Element>(NumberTypes(), sign_of)});
  add("Erf", 9, {.loops = plain_rows<Element>(NumberTypes(), error_function)});

  add("Acos", 7, double_rule([](double x) { return std::acos(x); }));
  add("Asin", 7, double_rule([](double x) { return std::asin(x); }));
  add("Atan", 7, double_rule([](double x) { return std::atan(x); }));
  add("Ceil", 1, double_rule([](double x) { return std::ceil(x); }));
  add("Cos", 7, double_rule([](double x) { return std::cos(x); }));
  add("Exp", 1, double_rule([](double x) { return std::exp(x); }));
  add("Floor", 1, double_rule([](double x) { return std::floor(x); }));
  add("Log", 1, double_rule([](double x) { return std::log(x); }));
  add("Reciprocal", 1, double_rule([](double x) { return 1 / x; }));
  add("Round", 11, double_rule([](double x) { return std::rint(x); }));
  add("Sin", 7, double_rule([](double x) { return std::sin(x); }));
  add("Sqrt", 1, double_rule([](double x) { return std::sqrt(x); }));
  add("Tanh", 1, double_rule([](double x) { return std::tanh(x); }));

  add("Acosh", 9, library_rule([](auto x) { return std::acosh(x); }));
  add("Asinh", 9, library_rule([](auto x) { return std::asinh(x); }));
  add("Atanh", 9, library_rule([](auto x) { return std::atanh(x); }));
  add("Cosh", 9, library_rule([](auto x) { return std::cosh(x); }));
  add("Sinh", 9, library_rule([](auto x) { return std::sinh(x); }));
  add("Tan", 7, library_rule([](auto x) { return std::tan(x); }));
}

}  // namespace troupe::core
