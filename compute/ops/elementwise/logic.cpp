// Operators on truth values and on bits.

#include <climits>

#include "base/type_dispatch.hpp"
#include "compute/ops/checks.hpp"
#include "compute/ops/elementwise/elementwise.hpp"
#include "compute/ops/symbolic_elements.hpp"

namespace troupe::core {
namespace {

// Truth values are read as bytes: a file may hold any.
template <class... In, class Function>
ElementRule truth_rule(Function) {
  ElementRule rule;
  rule.loops[kBool] = vectorised_row<Function, In...>;
  return rule;
}

template <class Function>
ElementRule bitwise_rule(Function function) {
  return {.loops = signless_rows<Element, Element>(function)};
}

template <class Function>
ElementRule shift_rule(Function function) {
  return {.loops = plain_rows<Element, Element>(UnsignedTypes(), function)};
}

ElementRule bit_shift_rule(const Operation& operation) {
  if (!operation.has("direction")) throw ModelError("attribute direction is missing");
  if (operation.choice("direction", {"LEFT", "RIGHT"}) == 0)
    return shift_rule(
        []<class T>(T x, T by) -> T { return by < sizeof(T) * CHAR_BIT ? x << by : 0; });
  return shift_rule(
      []<class T>(T x, T by) -> T { return by < sizeof(T) * CHAR_BIT ? x >> by : 0; });
}

class Where final : public Op {
 public:
  Facts infer(InputFacts in) const override {
    if (in[0].type != kBool) throw ModelError("the condition must be bool, not {}", in[0].type);
    require_one_type(in[1], in[2]);
    const Fact out{in[1].type, broadcast(in[0].shape, broadcast(in[1].shape, in[2].shape))};
    if (!has_known_elements(in[1]) && !has_known_elements(in[2])) return {out};
    const std::optional<Shape> shape = followed_shape(out.shape);
    if (!shape) return {out};

    const Dims conditions = broadcast_elements(in[0], *shape);
    const Dims otherwise = broadcast_elements(in[2], *shape);
    Dims elements = broadcast_elements(in[1], *shape);
    for (size_t i = 0; i < elements.size(); ++i) {
      if (conditions[i].is(0))
        elements[i] = otherwise[i];
      else if (conditions[i].is_unknown() && elements[i] != otherwise[i])
        elements[i] = Dim::unknown();
    }
    return {fact_with_elements(out.type, *shape, std::move(elements))};
  }

  void run(Inputs in, Outputs out) const override {
    constexpr auto choose = []<class T>(uint8_t condition, const T& a, const T& b) {
      return condition ? a : b;
    };
    const Tensor* operands[] = {&in[0], &in[1], &in[2]};
    with_storage_type(out[0].type(), [&]<class T>() {
      if constexpr (std::is_integral_v<T>)
        map_rows(out[0], operands, 1, &vectorised_row<decltype(choose), uint8_t, T, T>);
      else
        map_rows(out[0], operands, 1, &plain_row<decltype(choose), uint8_t, T, T>);
    });
  }
};

}  // namespace

void add_logic_ops(OpTable& table) {
  using Byte = uint8_t;
  const auto add = [&](const char* name, int inputs, int since, const auto& rule) {
    table.add<Elementwise>(name, elementwise_spec(inputs, since), rule);
  };
  add("Not", 1, 1, truth_rule<Byte>([](Byte a) -> Byte { return a == 0; }));
  add("And", 2, 1,
      truth_rule<Byte, Byte>([](Byte a, Byte b) -> Byte { return std::min(a, b) != 0; }));
  add("Or", 2, 1, truth_rule<Byte, Byte>([](Byte a, Byte b) -> Byte { return (a | b) != 0; }));
  add("Xor", 2, 1,
      truth_rule<Byte, Byte>([](Byte a, Byte b) -> Byte { return (a == 0) != (b == 0); }));

  add("BitwiseNot", 1, 18,
      ElementRule{.loops = signless_rows<Element>([]<class T>(T a) -> T { return ~a; })});
  add("BitwiseAnd", 2, 18, bitwise_rule([]<class T>(T a, T b) -> T { return a & b; }));
  add("BitwiseOr", 2, 18, bitwise_rule([]<class T>(T a, T b) -> T { return a | b; }));
  add("BitwiseXor", 2, 18, bitwise_rule([]<class T>(T a, T b) -> T { return a ^ b; }));
  add("BitShift", 2, 11, &bit_shift_rule);

  table.add<Where>("Where", {.since = 9, .inputs = {3, 3}, .traits = kElementwise | kInPlace});
}

}  // namespace troupe::core
