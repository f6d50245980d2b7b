// Operators that give bool.

#include <cmath>
#include <functional>

#include "compute/kernels/arithmetic.hpp"
#include "compute/ops/elementwise/elementwise.hpp"

namespace troupe::core {
namespace {

// Results are bytes, because loops that store a bool are not vectorised.
template <class Relation>
constexpr auto holds = [](const auto& a, const auto& b) -> uint8_t { return Relation()(a, b); };

Dim decided(bool certainly_true, bool certainly_false) {
  if (certainly_true) return 1;
  return certainly_false ? 0 : Dim::unknown();
}

Dim size_is_less(const Dim& a, const Dim& b) {
  return decided(at_most(a + 1, b), at_most(b, a));
}

template <class Relation>
ElementRule order_rule(Dim (*on_sizes)(const Dim&, const Dim&)) {
  return {.loops = vectorised_rows<Element, Element>(
              TypeList<float>(), holds<Relation>, numeric_rows<Element, Element>(holds<Relation>)),
          .on_sizes = on_sizes,
          .gives_bool = true};
}

ElementRule equality_rule() {
  constexpr auto equal = holds<std::equal_to<>>;
  LoopsByType loops = plain_rows<Element, Element>(TypeList<std::string>(), equal);
  loops = vectorised_rows<Element, Element>(TypeList<float, double>(), equal, loops);
  loops = signless_rows<Element, Element>(equal, loops);
  loops[kBool] = loops[kUint8];
  return {.loops = loops,
          .on_sizes = [](const Dim& a, const Dim& b) { return decided(same(a, b), differ(a, b)); },
          .gives_bool = true};
}

template <class Function>
ElementRule float_test_rule(Function function) {
  return {.loops = vectorised_rows<Element>(TypeList<float>(), function,
                                            plain_rows<Element>(DoubleOnly(), function)),
          .gives_bool = true};
}

ElementRule infinity_rule(const Operation& operation) {
  using arithmetic::kHighest;
  const bool positive = operation.flag("detect_positive", true);
  const bool negative = operation.flag("detect_negative", true);
  if (positive && negative)
    return float_test_rule([]<class T>(T x) -> uint8_t { return std::abs(x) == kHighest<T>; });
  if (positive) return float_test_rule([]<class T>(T x) -> uint8_t { return x == kHighest<T>; });
  if (negative) return float_test_rule([]<class T>(T x) -> uint8_t { return x == -kHighest<T>; });
  return float_test_rule([](auto) -> uint8_t { return 0; });
}

}  // namespace

void add_comparison_ops(OpTable& table) {
  const auto add = [&](const char* name, int inputs, int since, const auto& rule) {
    table.add<Elementwise>(name, elementwise_spec(inputs, since), rule);
  };
  add("Equal", 2, 1, equality_rule());
  add("Less", 2, 1, order_rule<std::less<>>(size_is_less));
  add("Greater", 2, 1,
      order_rule<std::greater<>>([](const Dim& a, const Dim& b) { return size_is_less(b, a); }));
  add("LessOrEqual", 2, 12, order_rule<std::less_equal<>>([](const Dim& a, const Dim& b) {
        return 1 - size_is_less(b, a);
      }));
  add("GreaterOrEqual", 2, 12, order_rule<std::greater_equal<>>([](const Dim& a, const Dim& b) {
        return 1 - size_is_less(a, b);
      }));
  add("IsNaN", 1, 9, float_test_rule([](auto x) -> uint8_t { return std::isnan(x); }));
  add("IsInf", 1, 10, &infinity_rule);
}

}  // namespace troupe::core
